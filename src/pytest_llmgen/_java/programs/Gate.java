package llmgen.gate;

/**
 * What the JDK's own classes call once the agent has rewritten them. It lies on the boot class path, where those
 * can see it, and does nothing between trials.
 */
public final class Gate {
    public interface Listener {
        /** The events and their operands are listed in `Patches`. */
        void hear(String event, Object first, Object second);
    }

    /** What a trial is told in place of this machine's answers. A null leaves the real one. */
    public record Answers(long millisAhead, Object charset, Object lineSeparator, boolean reversesSets) {}

    private static final Answers REAL = new Answers(0, null, null, false);
    private static final long NANOS_IN_A_MILLI = 1_000_000;
    /** The listener uses the JDK too, and must not hear itself. */
    private static final ThreadLocal<Boolean> BUSY = new ThreadLocal<>();

    private static volatile Listener listener;
    private static volatile Answers answers = REAL;

    /** Why a class could not be rewritten. The JVM itself would load it unchanged, and say nothing. */
    public static volatile String failure;

    private Gate() {}

    public static void open(Listener heard, Answers given) {
        answers = given;
        listener = heard;
    }

    public static void close() {
        listener = null;
        answers = REAL;
    }

    public static void tell(String event, Object first, Object second) {
        Listener current = listener;
        if (current != null && BUSY.get() == null) {
            BUSY.set(true);
            try {
                current.hear(event, first, second);
            } finally {
                BUSY.set(null);
            }
        }
    }

    // A native method has no code to rewrite, so its callers are sent to these.

    public static long currentTimeMillis() {
        tell("clock", "the clock", null);
        return System.currentTimeMillis() + answers.millisAhead();
    }

    public static long nanoTime() {
        tell("clock", "the clock", null);
        return System.nanoTime();
    }

    public static int availableProcessors(Runtime runtime) {
        tell("machine", "the number of cores", null);
        return runtime.availableProcessors();
    }

    public static long maxMemory(Runtime runtime) {
        tell("machine", "the size of the memory", null);
        return runtime.maxMemory();
    }

    public static long totalMemory(Runtime runtime) {
        tell("machine", "the size of the memory", null);
        return runtime.totalMemory();
    }

    public static long freeMemory(Runtime runtime) {
        tell("machine", "the size of the memory", null);
        return runtime.freeMemory();
    }

    // Each of these gets the JDK's own answer, and returns the trial's.

    /** Where `java.time` reads the clock. With -1 the JVM asks to be called again. */
    public static long nanoAdjustment(long nanos) {
        tell("clock", "the clock", null);
        return nanos == -1 ? nanos : nanos + answers.millisAhead() * NANOS_IN_A_MILLI;
    }

    public static Object charset(Object real) {
        tell("convention", null, null);
        Object given = answers.charset();
        return given == null ? real : given;
    }

    public static Object lineSeparator(Object real) {
        tell("convention", null, null);
        Object given = answers.lineSeparator();
        return given == null ? real : given;
    }

    /** Each JVM draws the direction in which `Set.of` and `Map.of` are walked. */
    public static boolean direction(boolean real) {
        return real != answers.reversesSets();
    }
}
