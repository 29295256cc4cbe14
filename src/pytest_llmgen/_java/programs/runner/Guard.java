package llmgen;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.InetAddress;
import java.nio.file.Path;
import java.security.Permission;
import java.util.List;

/** Stops what a trial may not do, and remembers the attempt even if the test catches the error. */
@SuppressWarnings("removal")
final class Guard extends SecurityManager {
    private static final int MOST_OUTPUT_BYTES = 8 << 20;

    /** A name of the Python side's `Rejection`, and a detail. Empty while all is well. */
    private volatile List<String> violation = List.of();

    private volatile boolean active;
    private volatile long output;
    private final List<Path> writable;
    private final boolean network = Boolean.getBoolean("llmgen.network");
    private final boolean subprocess = Boolean.getBoolean("llmgen.subprocess");

    Guard() {
        writable = List.of(System.getProperty("llmgen.writable").split(File.pathSeparator)).stream()
                .map(Guard::real)
                .toList();
        if ("allow".equals(System.getProperty("java.security.manager"))) {
            System.setSecurityManager(this);
        }
    }

    void begin() {
        violation = List.of();
        output = 0;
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
    }

    List<String> end() {
        active = false;
        return violation;
    }

    private void refuse(String reason, String detail) {
        if (active) {
            if (violation.isEmpty()) {
                violation = List.of(reason, detail);
            }
            throw new SecurityException(detail);
        }
    }

    private static Path real(String path) {
        try {
            return new File(path).getCanonicalFile().toPath();
        } catch (IOException invalid) {
            return Path.of("");
        }
    }

    @Override
    public void checkPermission(Permission permission) {
        switch (permission.getName()) {
            case "setSecurityManager" -> refuse("UNMERGEABLE", "it replaces the security manager");
            case "accessUnixDomainSocket" -> checkListen(0);
            default -> {}
        }
    }

    @Override
    public void checkPermission(Permission permission, Object context) {
        checkPermission(permission);
    }

    @Override
    public void checkRead(String file) {}

    @Override
    public void checkWrite(String file) {
        if (active && writable.stream().noneMatch(real(file)::startsWith)) {
            refuse("WRITE", "it writes " + new File(file).getName() + "; use a temporary folder");
        }
    }

    @Override
    public void checkDelete(String file) {
        checkWrite(file);
    }

    @Override
    public void checkExit(int status) {
        // The runner's own exit, when pytest has died, must work in the middle of a trial too.
        if (StackWalker.getInstance().walk(s -> s.noneMatch(f -> f.getClassName().equals("llmgen.Wire")))) {
            refuse("EXIT", "it calls System.exit");
        }
    }

    @Override
    public void checkExec(String command) {
        if (!subprocess) {
            refuse("SUBPROCESS", "it starts a process");
        }
    }

    @Override
    public void checkConnect(String host, int port) {
        // Logging libraries ask for this machine's name when they start.
        if (port != -1 || StackWalker.getInstance().walk(s -> s.noneMatch(f -> f.getMethodName().equals("getLocalHost")))) {
            checkListen(port);
        }
    }

    @Override
    public void checkConnect(String host, int port, Object context) {
        checkConnect(host, port);
    }

    @Override
    public void checkMulticast(InetAddress group) {
        checkListen(0);
    }

    @Override
    public void checkListen(int port) {
        if (!network) {
            refuse("NETWORK", "it opens a socket or looks up a host");
        }
    }
}
