package llmgen;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** Which methods of the JDK tell the gate that they run, and what they tell it. */
final class Patches {
    /** An operand is one of these, a parameter's number from 1, or a text that is passed as it is. */
    static final Integer THIS = 0;

    /** Makes a method tell at its end, when there is a result. */
    static final Integer RESULT = -1;

    /** Likewise, for an object that a constructor has finished. */
    static final Integer BUILT = -2;

    /**
     * `methods` is matched from the start of a name and descriptor. A patch whose `owners` is a plain name must
     * find a method there; a pattern is for classes that not every platform or JDK has.
     */
    record Patch(String owners, Pattern methods, String event, Object first, Object second) {
        boolean isRequired() {
            return owners.matches("[\\w/]+");
        }
    }

    static final List<Patch> ALL = new ArrayList<>();

    private static final String FILE = "Ljava/io/File;";
    private static final String PATH = "Ljava/nio/file/Path;";
    private static final String TEXT = "Ljava/lang/String;";
    private static final String PROVIDERS = "sun/nio/fs/\\w+FileSystemProvider";

    static {
        files();
        networkAndProcesses();
        settings();
        chance();
        // These read fields with no instruction that `Flow` could see.
        add("java/lang/reflect/Field", "get\\w*\\(Ljava/lang/Object;\\)", "field", THIS);
        add("java/io/ObjectOutputStream", "writeObject0\\(", "serialize", 1);
    }

    private Patches() {}

    private static void files() {
        String file = "java/io/File";
        add(file, "(delete|deleteOnExit|mkdir|createNewFile|renameTo|set[A-Z]\\w+)\\(", "write", THIS);
        add(file, "renameTo\\(", "write", 1);
        add(file, "(exists|isFile|isDirectory|isHidden|length|can(Read|Write|Execute))\\(", "look", THIS);
        add(file, "list(Files)?\\(", "list", THIS);
        add(file, "(lastModified|get\\w+Space)\\(", "inspect", THIS);
        add(file, "get(Absolute|Canonical)Path\\(", "locate", THIS);
        add(file, "createTempFile\\(" + TEXT + TEXT + FILE, "makeTemporary", 3);
        add(file, "createTempFile\\(" + TEXT + TEXT + FILE, "madeTemporary", RESULT);
        add("java/io/FileInputStream", "<init>\\(" + FILE, "look", 1);
        add("java/io/FileInputStream", "<init>\\(Ljava/io/FileDescriptor;", "descriptor", 1);
        add("java/io/FileOutputStream", "<init>\\(" + FILE + "Z", "write", 1);
        add("java/io/RandomAccessFile", "<init>\\(" + FILE + TEXT, "open", 1, 2);

        add("java/nio/file/TempFileHelper", "create\\(", "makeTemporary", 1);
        add("java/nio/file/TempFileHelper", "create\\(", "madeTemporary", RESULT);
        add("java/nio/file/Files", "(getLastModifiedTime|getOwner|getPosixFilePermissions|getFileStore)\\(", "inspect", 1);
        add("sun/nio/fs/(Unix|Windows)Path", "to(Absolute|Real)Path\\(", "locate", THIS);
        add(PROVIDERS, "new\\w*Channel\\(" + PATH + "Ljava/util/Set;", "open", 1, 2);
        add(PROVIDERS, "newDirectoryStream\\(" + PATH, "list", 1);
        add(PROVIDERS, "(create\\w+|delete\\w*|move|setAttribute)\\(" + PATH, "write", 1);
        add(PROVIDERS, "(copy|move|createLink)\\(" + PATH + PATH, "write", 2);
        add(PROVIDERS, "getFileAttributeView\\(" + PATH + "Ljava/lang/Class;", "view", 1);
        add(PROVIDERS, "(copy|checkAccess|exists|is[A-Z]\\w+|read\\w+)\\(" + PATH, "look", 1);
        // They are saved by a timer, or when the JVM ends.
        add("java/util/prefs/(Preferences)", "(user|system)(Root|NodeForPackage)\\(", "preferences", null);
    }

    private static void networkAndProcesses() {
        add("java/net/Socket", "(connect|bind)\\(", "network", null);
        add("java/net/ServerSocket", "bind\\(", "network", null);
        add("java/net/InetAddress", "(getAllByName0|getHostFromNameService|isReachable)\\(", "lookUp", null);
        add("sun/nio/ch/\\w*(Socket|Datagram)ChannelImpl", "(bind|join|connect|send|blocking(Connect|Send))\\(", "network", null);
        add("java/lang/ProcessBuilder", "start\\w*\\(", "subprocess", null);
        add("java/lang/ProcessHandleImpl", "destroy(Forcibly)?\\(", "subprocess", null);
        add("java/awt/(Desktop)", "(getDesktop|isDesktopSupported)\\(", "subprocess", null);
        add("java/lang/Runtime", "(exit|halt)\\(", "exit", null);
        add("java/lang/Runtime", "addShutdownHook\\(", "shutdownHook", null);
        add("java/lang/Thread", "start\\(", "thread", THIS);
    }

    private static void settings() {
        add("java/lang/System", "getenv\\(" + TEXT, "variable", 1);
        add("java/lang/System", "getenv\\(\\)", "setting", "the environment");
        add("java/lang/ProcessBuilder", "environment\\(\\)", "setting", "the environment");
        add("java/lang/System", "(get|clear|set)Property\\(", "property", 1);
        add("java/lang/System", "getProperties\\(", "setting", "the system properties");
        add("java/lang/System", "console\\(", "setting", "the terminal");
        add("java/lang/Runtime", "version\\(", "setting", "the JDK's version");
        add("java/lang/ProcessHandle", "(current|allProcesses|of)\\(", "setting", "the running processes");
        add("java/lang/management/(ManagementFactory)", "get\\w+Beans?\\(", "machine", "the state of the JVM");
        add("java/util/concurrent/ForkJoinPool", "getCommonPoolParallelism\\(", "machine", "the number of cores");
        add("java/net/InetAddress", "getLocalHost\\(", "machine", "the host's name");
        add("java/net/(NetworkInterface)", "(getBy\\w+|getNetworkInterfaces|networkInterfaces)\\(", "machine", "the host's addresses");
        add("java/awt/(GraphicsEnvironment)", "isHeadless\\(", "machine", "the display");
        add("java/io/File", "listRoots\\(", "machine", "the drives");
        add("java/time/format/(DateTimeFormatter)", "ofLocalized\\w+\\(", "machine", "the JDK's formats of dates");
        add("java/text/(DateFormat)", "get\\w*Instance\\(", "machine", "the JDK's formats of dates");
        add("java/util/TimeZone", "getDefaultRef\\(", "zone", RESULT);
        add("java/util/Locale", "getDefault\\(", "locale", null);
        // An enum's hash differs in each run, and with it the order of a hash table.
        add("java/lang/Enum", "hashCode\\(", "convention", null);
    }

    private static void chance() {
        String random = "java/util/Random";
        add(random, "<init>\\(\\)", "unseeded", BUILT);
        add(random, "setSeed\\(", "seeded", THIS);
        add(random, "next\\(", "draw", THIS);
        add("java/lang/(Strict)?Math", "random\\(", "chance", null);
        add("java/util/Collections", "shuffle\\(Ljava/util/List;\\)", "chance", null);
        add("java/util/concurrent/ThreadLocalRandom", "nextSeed\\(", "chance", null);
        add("java/util/(SplittableRandom)", "<init>\\(\\)", "chance", null);
        add("java/util/random/(RandomGeneratorFactory)", "create\\(\\)", "chance", null);
        add("java/util/random/(RandomGenerator)(\\$\\w+)?", "(of|getDefault)\\(", "chance", null);
        add("java/security/SecureRandom", "(nextBytes|generateSeed)\\(", "chance", null);
    }

    private static void add(String owners, String methods, String event, Object operand) {
        add(owners, methods, event, operand, null);
    }

    private static void add(String owners, String methods, String event, Object first, Object second) {
        ALL.add(new Patch(owners, Pattern.compile(methods), event, first, second));
    }
}
