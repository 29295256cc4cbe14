package llmgen;

import java.util.regex.Pattern;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;

/** What `Flow` knows about methods outside the project. A method that is not named here counts as a use. */
final class Calls {
    /** All that these learn from outside is in their result. */
    private static final Pattern SOURCES = any(
            "java/lang/System\\.(currentTimeMillis|nanoTime|getenv|(get|set|clear)Property)\\(",
            "java/lang/(Integer\\.getInteger|Long\\.getLong|Boolean\\.getBoolean|Math\\.random)\\(",
            "java/lang/Runtime\\.(availableProcessors|\\w+Memory|version)\\(",
            "java/time/\\w+\\.(now|instant|millis|systemDefault|systemDefaultZone)\\(",
            "java/util/(Date\\.<init>\\(\\)|Calendar\\.getInstance\\(|UUID\\.randomUUID\\(|(TimeZone|Locale)\\.getDefault\\()",
            "java/(util|util/concurrent|util/random|security)/\\w*Random(Generator)?\\.next(?!Bytes)\\w+\\(",
            "java/io/File\\.getAbsolute(Path|File)\\(|java/nio/file/Path\\.toAbsolutePath\\(");
    /** These change nothing, and whether they throw does not depend on the values, unless one is null. */
    private static final Pattern PURE = any(
            "java/lang/(Long|Integer|Double|Float|Boolean)\\.(valueOf\\([JIDFZ]\\)|toString|\\w+Value\\()",
            "java/lang/String\\.(concat|trim|strip|to(Lower|Upper)Case|equals\\w*|contains|(starts|ends)With|length|isEmpty)\\(",
            "java/lang/(Math\\.(min|max|abs|round)|StringBuilder\\.toString)\\(",
            "java/time/[\\w/]+\\.(toString|between|to(Millis|Nanos|Seconds|EpochMilli)|(plus|minus)\\w*|format)\\(",
            "java/util/(Date\\.(getTime\\(|<init>\\(J)|UUID\\.toString|concurrent/TimeUnit\\.to|Objects\\.requireNonNull\\()",
            "java/util/(Optional\\.orElse|Map\\.getOrDefault)\\(",
            "java/nio/file/(Paths\\.get|Path\\.(of|resolve|toFile))\\(|java/io/File\\.(<init>|toPath)\\(");
    private static final Pattern PURE_EVEN_FOR_NULL = any(
            "java/lang/(String\\.valueOf\\([^\\[]|Boolean\\.parseBoolean\\()",
            "java/util/(Objects\\.(toString|requireNonNullElse)|Optional\\.ofNullable)\\(");
    private static final Pattern MAY_GIVE_NULL = any(
            "java/lang/System\\.(getenv\\(L|getProperty\\(Ljava/lang/String;\\)|(set|clear)Property)",
            "java/lang/(Integer\\.getInteger|Long\\.getLong)\\(Ljava/lang/String;[^IJ]",
            "java/util/(Optional\\.orElse|Map\\.getOrDefault)\\(");
    private static final Pattern ALWAYS_SET = Pattern.compile("(user|os|java)\\.(home|dir|name|version|io\\.tmpdir)");
    /** What is logged goes nowhere. A default that is put back is watched again when it is next read. */
    private static final Pattern ENDS = any(
            "(org/slf4j/|java/util/logging/|org/apache/(logging/)?log4j/|java/lang/System\\$)Logger\\..*\\)V",
            "org/apache/commons/logging/Log\\..*\\)V",
            "java/util/(TimeZone|Locale)\\.setDefault\\(");

    /** After one of these, the test may see what a method is given. */
    private static final Pattern INTERCEPTS = any(
            "org/mockito/\\w+\\.(mock\\w*|spy|(init|open)Mocks)\\(",
            "[\\w/]+\\.(addHandler|addAppender)\\(|java/util/logging/Logger\\.setFilter|java/lang/System\\.set(Out|Err)");

    private Calls() {}

    static boolean isSource(MethodInsnNode call) {
        return matches(SOURCES, call);
    }

    static boolean isPure(MethodInsnNode call, boolean mayGetNull) {
        return matches(PURE_EVEN_FOR_NULL, call) || (!mayGetNull && matches(PURE, call));
    }

    static boolean mayGiveNull(MethodInsnNode call) {
        boolean isAlwaysSet = call.name.equals("getProperty")
                && call.getPrevious() instanceof LdcInsnNode name
                && ALWAYS_SET.matcher(name.cst.toString()).matches();
        return !isAlwaysSet && matches(MAY_GIVE_NULL, call);
    }

    static boolean isDeadEnd(MethodInsnNode call) {
        return matches(ENDS, call);
    }

    /** The class whose methods it intercepts; `Object` where that may be any, and null for other calls. */
    static String intercepted(MethodInsnNode call) {
        if (!matches(INTERCEPTS, call)) {
            return null;
        }
        boolean isNamed = call.desc.startsWith("(Ljava/lang/Class;)") && call.getPrevious() instanceof LdcInsnNode;
        return isNamed ? ((Type) ((LdcInsnNode) call.getPrevious()).cst).getInternalName() : "java/lang/Object";
    }

    private static boolean matches(Pattern pattern, MethodInsnNode call) {
        return pattern.matcher(call.owner + "." + call.name + call.desc).lookingAt();
    }

    private static Pattern any(String... patterns) {
        return Pattern.compile(String.join("|", patterns));
    }
}
