package llmgen;

import java.lang.StackWalker.Option;
import java.lang.StackWalker.StackFrame;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Who called a patched method: the frames from that method down to the nearest one of the project or of machinery. */
final class Caller {
    /** With hidden frames, a method reference counts as code of the class that made it. */
    private static final StackWalker WALKER =
            StackWalker.getInstance(Set.of(Option.RETAIN_CLASS_REFERENCE, Option.SHOW_HIDDEN_FRAMES));
    /** What these ask, they ask for themselves: it does not come back to the code that called them. */
    private static final Pattern MACHINERY = Pattern.compile(String.join(
            "|",
            "(org\\.)?junit\\.|org\\.(opentest4j|mockito|objenesis)\\.|net\\.bytebuddy\\.|llmgen\\.(?!gate\\.)",
            "org\\.slf4j\\.|ch\\.qos\\.logback\\.|org\\.apache\\.(logging|log4j|commons\\.logging)\\.|org\\.jboss\\.logging\\.",
            "(java|sun)\\.util\\.logging\\.|jdk\\.internal\\.logger\\.|java\\.lang\\.System\\$Logger",
            "java\\.lang\\.(ClassLoader\\.loadClass|Class\\.forName|invoke\\.MethodHandleNatives)|java\\.util\\.ServiceLoader",
            "java\\.nio\\.file\\.TempFileHelper|java\\.io\\.File(\\$TempDirectory|\\.createTempFile)",
            // Jackson seeds its table of names with the clock.
            "com\\.fasterxml\\.jackson\\.core\\.sym\\.|tools\\.jackson\\.core\\.sym\\.",
            "(sun\\.net\\.www\\.(http|protocol\\.http)|sun\\.security\\.ssl|jdk\\.internal\\.net)"));

    private final List<StackFrame> frames = new ArrayList<>();
    private boolean isProject;

    Caller(ClassLoader project) {
        WALKER.walk(stack -> collect(stack, project));
    }

    private Void collect(Stream<StackFrame> stack, ClassLoader project) {
        Iterator<StackFrame> below = stack.dropWhile(frame -> !name(frame).equals("llmgen.gate.Gate.tell")).skip(1).iterator();
        while (below.hasNext()) {
            StackFrame frame = below.next();
            if (frame.getDeclaringClass().getClassLoader() == project) {
                isProject = true;
                break;
            }
            frames.add(frame);
            if (isMachinery(frame)) {
                break;
            }
        }
        return null;
    }

    /** Whether the answer is for the project or the test, and not for JUnit, Mockito, logging or the JDK itself. */
    boolean isProject() {
        return isProject;
    }

    /** The JDK reads its own properties too. This tells that other code asked, at most through `Integer.getInteger`. */
    boolean askedByName() {
        return frames.stream().takeWhile(Caller::isJdk).allMatch(frame -> frame.getDeclaringClass().getPackageName().matches(
                "java\\.lang(\\.reflect|\\.invoke)?|jdk\\.internal\\.reflect"));
    }

    /** The name of the method that the project called. */
    String called() {
        return frames.isEmpty() ? "" : frames.get(frames.size() - 1).getMethodName();
    }

    /** `methods` is matched from the start of each `package.Class.method`. */
    boolean passes(String methods) {
        Pattern pattern = Pattern.compile(methods);
        return frames.stream().anyMatch(frame -> pattern.matcher(name(frame)).lookingAt());
    }

    boolean passesOnly(String methods) {
        return frames.stream().allMatch(frame -> name(frame).matches(methods));
    }

    /** A library outlives the trial, and may remember an answer, so that the next trial seems not to ask. */
    boolean passesLibrary() {
        return frames.stream().anyMatch(frame -> !isJdk(frame));
    }

    /** The libraries' classes that are being initialised, as in `org/acme/SystemUtils`. */
    List<String> initialising() {
        return frames.stream()
                .filter(frame -> !isJdk(frame) && frame.getMethodName().equals("<clinit>"))
                .map(frame -> frame.getClassName().replace('.', '/'))
                .toList();
    }

    private static boolean isMachinery(StackFrame frame) {
        return MACHINERY.matcher(name(frame)).lookingAt() || (isJdk(frame) && frame.getMethodName().equals("<clinit>"));
    }

    private static boolean isJdk(StackFrame frame) {
        Class<?> type = frame.getDeclaringClass();
        return type.getClassLoader() == null || type.getModule().isNamed() || type.getName().startsWith("jdk.internal.");
    }

    private static String name(StackFrame frame) {
        return frame.getClassName() + "." + frame.getMethodName();
    }
}
