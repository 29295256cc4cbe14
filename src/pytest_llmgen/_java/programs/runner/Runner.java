package llmgen;

import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.Set;
import java.util.TimeZone;
import java.util.stream.Stream;
import llmgen.gate.Gate;

/** The JVM that runs tests. The libraries stay loaded; the project's classes are loaded anew for each run. */
public final class Runner {
    private static final int POLL_MILLIS = 20;
    /** A test is charged for computing and waiting, not for a busy machine, up to this many times its limit. */
    private static final int PATIENCE = 12;

    private final Framework framework;
    private final boolean isConfined = System.getProperty("llmgen.writable") != null;
    private final File scratch = new File(System.getProperty("java.io.tmpdir"));

    private Runner(Framework framework) {
        this.framework = framework;
    }

    public static void main(String[] arguments) throws ReflectiveOperationException, IOException {
        Runner runner = new Runner((Framework) Class.forName(arguments[0]).getDeclaredConstructor().newInstance());
        Wire.serve(r -> r.get(0).equals("warm")
                ? runner.warm(r.get(1))
                : runner.run(
                        Wire.items(r.get(1)),
                        Wire.items(r.get(2)),
                        Wire.items(r.get(3)),
                        Integer.parseInt(r.get(4)),
                        Double.parseDouble(r.get(5)),
                        Long.parseLong(r.get(6))));
    }

    /** So that loading a library counts against no candidate. */
    private boolean warm(String library) throws ReflectiveOperationException {
        if (library.equals("mockito")) {
            Class.forName("org.mockito.Mockito").getMethod("mock", Class.class).invoke(null, Runnable.class);
        } else {
            framework.run(framework.warmUp(), null, (name, status, error) -> {});
        }
        return true;
    }

    /**
     * A selector is a class, or `class#method`. With `class#?` the tests are only listed, which can run their code too.
     * A limit of 0, on seconds or on the turns of loops, is none.
     */
    private Map<String, Object> run(
            List<String> folders, List<String> selectors, List<String> unreadable, int variation, double seconds, long turns)
            throws IOException, InterruptedException {
        TimeZone zone = TimeZone.getDefault();
        Locale locale = Locale.getDefault();
        Gate.Answers answers = isConfined ? new Variation(variation).apply() : null;
        State before = new State(scratch);
        List<Object> results = Collections.synchronizedList(new ArrayList<>());
        try (URLClassLoader loader = projectFirst(folders)) {
            Dependencies dependencies = new Dependencies(loader, isConfined);
            Guard guard = isConfined ? new Guard(loader, dependencies, unreadable) : null;
            Watch.begin(loader, dependencies, turns);
            Thread worker = new Thread(
                    () -> selectors.forEach(each -> {
                        select(loader, each, results);
                        dependencies.nextTest();
                    }),
                    "main");
            worker.setContextClassLoader(loader);
            if (isConfined) {
                guard.begin(answers);
            }
            worker.start();
            boolean finished = await(worker, seconds);
            // Still guarded, since this waits for threads that are about to end.
            String leak = finished && isConfined ? before.leak(new State(scratch), guard) : "";
            Map<String, Object> reply = new HashMap<>(isConfined ? guard.end() : Map.of());
            reply.putAll(Watch.seen());
            reply.put("results", List.copyOf(results));
            reply.put("finished", finished);
            reply.put("leak", leak);
            return reply;
        } finally {
            System.setProperties(before.properties());
            TimeZone.setDefault(zone);
            Locale.setDefault(locale);
        }
    }

    private void select(ClassLoader loader, String selector, List<Object> results) {
        Framework.Listener listener = (name, status, error) ->
                results.add(Arrays.asList(selector, name, status, error == null ? null : Values.thrown(error)));
        String[] parts = selector.split("#");
        try {
            Class<?> type = loader.loadClass(parts[0]);
            if (parts.length == 1) {
                framework.run(type, null, listener);
            } else if (parts[1].equals("?")) {
                framework.list(type).distinct().forEach(test -> listener.finished(test, "listed", null));
            } else {
                framework.run(type, testMethod(type, parts[1]), listener);
            }
        } catch (Throwable error) {
            listener.finished(selector, "failed", error);
        }
    }

    /** It may be inherited, from a class or an interface. */
    private static Method testMethod(Class<?> type, String name) throws NoSuchMethodException {
        Stream<Method[]> declared = Stream.<Class<?>>iterate(type, Objects::nonNull, Class::getSuperclass)
                .map(Class::getDeclaredMethods);
        return Stream.concat(declared, Stream.<Method[]>of(type.getMethods()))
                .flatMap(methods -> Arrays.stream(methods)
                        // A static namesake gives a test its arguments.
                        .filter(each -> each.getName().equals(name) && !Modifier.isStatic(each.getModifiers()))
                        .max(Comparator.comparing(each -> each.getAnnotations().length))
                        .stream())
                .findFirst()
                .orElseThrow(() -> new NoSuchMethodException(type.getName() + "#" + name));
    }

    private static boolean await(Thread worker, double seconds) throws InterruptedException {
        long began = System.nanoTime();
        double waited = 0;
        while (true) {
            worker.join(seconds == 0 ? 0 : POLL_MILLIS);
            if (!worker.isAlive()) {
                return true;
            }
            waited += worker.getState() == Thread.State.RUNNABLE ? 0 : POLL_MILLIS / 1e3;
            double computed = ManagementFactory.getThreadMXBean().getThreadCpuTime(worker.getId()) / 1e9;
            if (computed + waited > seconds || (System.nanoTime() - began) / 1e9 > PATIENCE * seconds) {
                return false;
            }
        }
    }

    /** The classpath may hold an older build of the project too. */
    private static URLClassLoader projectFirst(List<String> folders) throws IOException {
        List<URL> urls = new ArrayList<>();
        for (String folder : folders) {
            urls.add(Path.of(folder).toUri().toURL());
        }
        return new URLClassLoader(urls.toArray(URL[]::new), Runner.class.getClassLoader()) {
            @Override
            protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                synchronized (getClassLoadingLock(name)) {
                    Class<?> loaded = findLoadedClass(name);
                    if (loaded != null) {
                        return loaded;
                    }
                    boolean ours = findResource(name.replace('.', '/') + ".class") != null;
                    return ours ? findClass(name) : super.loadClass(name, resolve);
                }
            }

            /** Our copy of a class and the original count as one, or a library would warn of two providers. */
            @Override
            public Enumeration<URL> findResources(String name) throws IOException {
                List<URL> found = Collections.list(super.findResources(name));
                return Collections.enumeration(name.endsWith(".class") ? found.stream().limit(1).toList() : found);
            }
        };
    }

    /** What the next test in the same JVM would notice. */
    private record State(Properties properties, List<Object> defaults, Set<Thread> threads, List<String> files) {
        State(File scratch) {
            this(
                    (Properties) System.getProperties().clone(),
                    List.of(TimeZone.getDefault().getID(), Locale.getDefault()),
                    Thread.getAllStackTraces().keySet(),
                    List.of(scratch.list()));
        }

        String leak(State after, Guard guard) throws InterruptedException {
            for (Thread thread : after.threads) {
                if (!threads.contains(thread) && (!thread.isDaemon() || guard.mayActLater(thread))) {
                    thread.join(10 * POLL_MILLIS);
                    if (thread.isAlive() && (!thread.isDaemon() || guard.mayActLater(thread))) {
                        return "it leaves a thread running";
                    }
                }
            }
            if (!properties.equals(after.properties)) {
                return "it changes a system property";
            } else if (!defaults.equals(after.defaults)) {
                return "it changes the default time zone or locale";
            } else if (!files.containsAll(after.files)) {
                return "it leaves a temporary file";
            }
            return Watch.changedStatic().map(name -> "it changes the static field " + name).orElse("");
        }
    }
}
