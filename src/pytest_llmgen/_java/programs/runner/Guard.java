package llmgen;

import java.io.File;
import java.io.FileDescriptor;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ForkJoinWorkerThread;
import llmgen.gate.Gate;

/**
 * Stops what one run may not do, and remembers the attempt even if the test catches the error.
 *
 * <p>A test owns only the temporary files and folders that it made. The folder around those is empty here, but is
 * shared with other programs where the test runs later.
 */
final class Guard implements Gate.Listener {
    private static final int MOST_OUTPUT_BYTES = 8 << 20;
    private static final int MOST_PATHS = 2000;
    private static final Set<StandardOpenOption> WRITING =
            Set.of(StandardOpenOption.WRITE, StandardOpenOption.APPEND, StandardOpenOption.DELETE_ON_CLOSE);
    private static final Path TEMPORARY = real(System.getProperty("java.io.tmpdir"));
    private static final Path JDK = real(System.getProperty("java.home"));
    private static final boolean ALLOWS_NETWORK = Boolean.getBoolean("llmgen.network");
    private static final boolean ALLOWS_SUBPROCESS = Boolean.getBoolean("llmgen.subprocess");
    private static final List<Path> ALLOWED = Arrays.stream(System.getProperty("llmgen.writable").split(File.pathSeparator))
            .map(Guard::real)
            .toList();

    private final ClassLoader project;
    private final Dependencies dependencies;
    /** Private files that an earlier run has read. It cost a new JVM to forget what is in them. */
    private final List<String> unreadable;
    private final Set<Path> own = ConcurrentHashMap.newKeySet();
    /** Paths that it read or asked about, and whether a library did that. The Python side knows whose they are. */
    private final Map<String, Boolean> paths = new ConcurrentHashMap<>();
    private final Set<Thread> threads = ConcurrentHashMap.newKeySet();

    /** A name of the Python side's `Rejection`, and a detail. Empty while all is well. */
    private volatile List<String> violation = List.of();

    private volatile boolean refusedLibrary;
    private volatile boolean active;
    private volatile long output;

    Guard(ClassLoader project, Dependencies dependencies, List<String> unreadable) {
        this.unreadable = unreadable;
        this.project = project;
        this.dependencies = dependencies;
    }

    void begin(Gate.Answers answers) {
        PrintStream counted = new PrintStream(new OutputStream() {
            @Override
            public void write(int single) {
                write(null, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) {
                if ((output += length) > MOST_OUTPUT_BYTES) {
                    refuse("OUTPUT", "it prints more than 8 MB");
                }
            }
        });
        System.setOut(counted);
        System.setErr(counted);
        System.setIn(new InputStream() {
            @Override
            public int read() {
                refuse("STDIN", "it reads System.in");
                return -1;
            }
        });
        active = true;
        Gate.open(this, answers);
    }

    /** What was seen, as a part of the reply. */
    Map<String, Object> end() {
        Gate.close();
        active = false;
        if (Gate.failure != null) {
            throw new IllegalStateException(Gate.failure);
        }
        return Map.of(
                "violation", violation,
                "paths", Map.copyOf(paths),
                "dependency", dependencies.dependency(),
                "conventions", dependencies.usesConventions(),
                "restart", refusedLibrary || dependencies.taughtLibrary());
    }

    /** Even a daemon may act long after the trial, as a timer does. One that waits for work will not. */
    boolean mayActLater(Thread thread) {
        return threads.contains(thread) && thread.getState() != Thread.State.WAITING;
    }

    @Override
    public void hear(String event, Object first, Object second) {
        switch (event) {
            case "write" -> write(first);
            case "look" -> look(first);
            case "list" -> list(first);
            case "open" -> open(first, second);
            case "view" -> view(first);
            case "inspect" -> inspect(first);
            case "locate" -> locate(first);
            case "makeTemporary" -> makeTemporary(first);
            case "madeTemporary" -> own.add(real(first));
            case "preferences" -> refuse("WRITE", "it uses the user's preferences");
            case "descriptor" -> {
                if (first == FileDescriptor.in) {
                    refuse("STDIN", "it reads standard input");
                }
            }
            case "network" -> network();
            case "lookUp" -> {
                // Logging libraries ask for this machine's name when they start.
                if (!new Caller(project).passes("java\\.net\\.InetAddress\\.getLocalHost")) {
                    network();
                }
            }
            case "subprocess" -> {
                if (!ALLOWS_SUBPROCESS) {
                    refuse("SUBPROCESS", "it starts or signals a process");
                }
            }
            case "exit" -> {
                // The runner's own exit, when pytest has died, must work in the middle of a trial too.
                if (!new Caller(project).passes("llmgen\\.Wire\\.")) {
                    refuse("EXIT", "it calls System.exit");
                }
            }
            case "shutdownHook" -> {
                // No trial would see what the hook does.
                Caller caller = new Caller(project);
                if (caller.isProject() && caller.initialising().isEmpty()) {
                    refuse("LEAKS", "it adds a shutdown hook");
                }
            }
            case "thread" -> {
                if (!(first instanceof ForkJoinWorkerThread) && isByProjectAlone()) {
                    threads.add((Thread) first);
                }
            }
            default -> dependencies.hear(event, first);
        }
    }

    private boolean isByProjectAlone() {
        Caller caller = new Caller(project);
        return caller.isProject() && !caller.passesLibrary() && !caller.passes("java\\.lang\\.Process");
    }

    private void write(Object file) {
        Path path = real(file);
        if (path == null || isOwn(path)) {
            return;
        }
        if (isAllowed(path)) {
            // What it makes there is no secret when it reads that back.
            if (!path.toFile().exists()) {
                own.add(path);
            }
        } else if (!isNewTemporary(path)) {
            refuse("WRITE", "it writes " + path.getFileName() + "; use a temporary folder");
        }
    }

    /** The JDK is making it, under a name that it has drawn. */
    private boolean isNewTemporary(Path path) {
        Caller caller = new Caller(project);
        return TEMPORARY.equals(path.getParent())
                && caller.passes("java\\.nio\\.file\\.TempFileHelper\\.")
                && caller.passes("java\\.nio\\.file\\.Files\\.create(File|Directory)$");
    }

    private void makeTemporary(Object folder) {
        if (folder != null && !TEMPORARY.equals(real(folder))) {
            write(folder);
        }
    }

    private void look(Object file) {
        Path path = real(file);
        if (file instanceof File plain && plain.getPath().isEmpty()) {
            // It is the working folder from JDK 25 on, and nothing before.
            dependencies.asked(new Caller(project), "the JDK's version");
        }
        // Making a folder with its parents asks whether those exist.
        if (path == null || isOwn(path) || path.startsWith(JDK) || TEMPORARY.startsWith(path)) {
            return;
        }
        Caller caller = new Caller(project);
        if (caller.isProject()) {
            if (paths.size() > MOST_PATHS) {
                refuse("OUTSIDE", "it looks at thousands of files outside its temporary folder");
            }
            paths.merge(path.toString(), caller.passesLibrary(), Boolean::logicalOr);
            if (unreadable.contains(path.toString())) {
                throw new SecurityException("it reads a file that git ignores");
            }
        }
    }

    /** Even a folder of the project holds other files in another working copy. */
    private void list(Object folder) {
        Path path = real(folder);
        if (path != null && !isOwn(path) && !isAllowed(path) && !path.startsWith(JDK) && new Caller(project).isProject()) {
            refuse("OUTSIDE", "it lists a folder that is not its own; use a temporary folder");
        }
    }

    /** `mode` is that of a `RandomAccessFile`, or a channel's options. */
    private void open(Object file, Object mode) {
        if (mode instanceof Set<?> options ? !Collections.disjoint(options, WRITING) : !"r".equals(mode)) {
            write(file);
        }
        look(file);
    }

    /** Whoever has a view of a file's attributes can set them. The JDK also takes one just to read. */
    private void view(Object file) {
        if (!new Caller(project).passes("(java|sun)\\.nio\\..*\\.(readAttributes\\w*|getOwner)$")) {
            write(file);
        }
    }

    /** These differ in each checkout. */
    private void inspect(Object file) {
        Path path = real(file);
        Caller caller = new Caller(project);
        if (path != null && !isOwn(path) && !caller.passes("java\\.(util\\.(zip|jar)|net)\\.")) {
            dependencies.asked(caller, "a file's time, owner or disk");
        }
    }

    private void locate(Object file) {
        if (!new File(file.toString()).isAbsolute()) {
            Caller caller = new Caller(project);
            if (caller.passesOnly("(java\\.io\\.File|sun\\.nio\\.fs\\.\\w+Path)\\.\\w+") || caller.passesLibrary()) {
                dependencies.asked(caller, "the working folder");
            }
        }
    }

    private void network() {
        if (!ALLOWS_NETWORK) {
            refuse("NETWORK", "it opens a socket or looks up a host");
        }
    }

    private void refuse(String reason, String detail) {
        if (active) {
            if (violation.isEmpty()) {
                violation = List.of(reason, detail);
                refusedLibrary = new Caller(project).passesLibrary();
            }
            throw new SecurityException(detail);
        }
    }

    private boolean isOwn(Path path) {
        for (Path each = path; each != null; each = each.getParent()) {
            if (own.contains(each)) {
                return true;
            }
        }
        return false;
    }

    private static boolean isAllowed(Path path) {
        return ALLOWED.stream().anyMatch(path::startsWith);
    }

    /** Of a file, a path or a text, without links. Null for what can name no file, which the JDK refuses itself. */
    private static Path real(Object file) {
        try {
            return file == null ? null : new File(file.toString()).getCanonicalFile().toPath();
        } catch (IOException | InvalidPathException invalid) {
            return null;
        }
    }
}
