package llmgen;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** What instrumented classes call: probes, the sites and uses of `Flow`, and the values that a candidate's steps produce. */
public final class Watch {
    private static final Map<String, boolean[]> PROBES = new ConcurrentHashMap<>();
    private static final Map<String, Optional<Object>> STATICS = new ConcurrentHashMap<>();
    private static final Set<String> FILLED = ConcurrentHashMap.newKeySet();
    private static final List<Object> EVENTS = Collections.synchronizedList(new ArrayList<>());
    private static volatile Dependencies dependencies;
    private static volatile ClassLoader project;
    private static volatile int step;
    /** Of all loops together. Threads may lose some, which does no harm. */
    private static long turns;

    private static long mostTurns;

    private Watch() {}

    static void begin(ClassLoader loader, Dependencies ofThisRun, long turnLimit) {
        turns = 0;
        mostTurns = turnLimit;
        PROBES.clear();
        STATICS.clear();
        FILLED.clear();
        EVENTS.clear();
        project = loader;
        dependencies = ofThisRun;
        step = -1;
    }

    static Map<String, Object> seen() {
        List<String> hits = new ArrayList<>();
        PROBES.forEach((name, probes) -> {
            for (int probe = 0; probe < probes.length; probe++) {
                if (probes[probe]) {
                    hits.add(name + "#" + probe);
                }
            }
        });
        return Map.of("hits", hits, "events", List.copyOf(EVENTS), "step", step, "turns", turns);
    }

    /** One that was null is taken for a lazy cache. */
    static Optional<String> changedStatic() {
        return STATICS.keySet().stream()
                .filter(name -> STATICS.get(name).isPresent() && !STATICS.get(name).equals(read(name)))
                .min(Comparator.<String, Boolean>comparing(FILLED::contains).thenComparing(Comparator.naturalOrder()))
                .map(name -> FILLED.contains(name) ? name + " on first use" : name);
    }

    public static boolean[] probes(String name, int count) {
        return PROBES.computeIfAbsent(name, key -> new boolean[count]);
    }

    public static void turn() {
        if (++turns > mostTurns && mostTurns > 0) {
            throw new Error("a loop does not end");
        }
    }

    /** An assignment that looks like lazy set-up. */
    public static void filling(String name) {
        if (!STATICS.containsKey(name)) {
            assigning(name);
            FILLED.add(name);
        }
    }

    public static void assigning(String name) {
        FILLED.remove(name);
        if (!STATICS.containsKey(name)
                && StackWalker.getInstance().walk(s -> s.noneMatch(f -> f.getMethodName().equals("<clinit>")))) {
            STATICS.putIfAbsent(name, read(name));
        }
    }

    private static Optional<Object> read(String name) {
        int dot = name.lastIndexOf('.');
        try {
            Field field = project.loadClass(name.substring(0, dot)).getDeclaredField(name.substring(dot + 1));
            field.setAccessible(true);
            return Optional.ofNullable(field.get(null));
        } catch (ReflectiveOperationException | RuntimeException inheritedOrClosed) {
            return Optional.empty();
        }
    }

    public static void following(int site, String method) {
        dependencies.following(site, method);
    }

    public static void followed() {
        dependencies.followed();
    }

    public static void privateLiteral(int site) {
        dependencies.privateLiteral(site);
    }

    public static void libraryField(int site, String owner) {
        dependencies.libraryField(site, owner);
    }

    public static void use(String sites) {
        dependencies.use(sites);
    }

    public static void intercepting(String type) {
        dependencies.intercepting(type);
    }

    public static void pass(String sites, String owner) {
        dependencies.pass(sites, owner);
    }

    public static void setting(String sites) {
        dependencies.setting(sites);
    }

    public static void step(int number) {
        step = number;
    }

    public static void raised(Throwable error) {
        EVENTS.add(List.of(step, "raised", Values.thrown(error)));
    }

    /** A variable's state, before or after a call that returns nothing. */
    public static void state(String label, Object value) {
        Map<String, boolean[]> before = new HashMap<>();
        PROBES.forEach((name, probes) -> before.put(name, probes.clone()));
        EVENTS.add(List.of(step, label, new Values(project, dependencies).facts(value)));
        // The getters that we have called are no part of what the test ran.
        PROBES.forEach((name, probes) ->
                System.arraycopy(before.getOrDefault(name, new boolean[probes.length]), 0, probes, 0, probes.length));
    }

    /** The calls that a mock has had. */
    public static void calls(String label, Object mock) {
        try {
            EVENTS.add(List.of(step, label, new Values(project, dependencies).callsOf(mock)));
        } catch (ReflectiveOperationException olderMockito) {
            // Then nothing is recorded of them.
        }
    }

    public static <T> T see(T value) {
        state("value", value);
        return value;
    }

    // Boxing would make the assertion around the value choose another overload.
    public static boolean see(boolean value) {
        return see(Boolean.valueOf(value));
    }

    public static char see(char value) {
        return see(Character.valueOf(value));
    }

    public static byte see(byte value) {
        return see(Byte.valueOf(value));
    }

    public static short see(short value) {
        return see(Short.valueOf(value));
    }

    public static int see(int value) {
        return see(Integer.valueOf(value));
    }

    public static long see(long value) {
        return see(Long.valueOf(value));
    }

    public static float see(float value) {
        return see(Float.valueOf(value));
    }

    public static double see(double value) {
        return see(Double.valueOf(value));
    }
}
