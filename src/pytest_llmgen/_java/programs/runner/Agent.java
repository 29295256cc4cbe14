package llmgen;

import java.io.File;
import java.lang.instrument.Instrumentation;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Starts the rewriter in a class loader of its own, since the project may have another version of ASM. */
public final class Agent {
    private Agent() {}

    public static void premain(String unused, Instrumentation instrumentation) throws Exception {
        List<URL> urls = new ArrayList<>();
        for (String entry : System.getProperty("llmgen.rewriter").split(File.pathSeparator)) {
            urls.add(Path.of(entry).toUri().toURL());
        }
        ClassLoader loader = new URLClassLoader(urls.toArray(URL[]::new), ClassLoader.getPlatformClassLoader());
        try {
            loader.loadClass("llmgen.Rewriter").getMethod("install", Instrumentation.class).invoke(null, instrumentation);
        } catch (InvocationTargetException error) {
            // An agent that throws makes the JVM abort, with a screenful of its own.
            System.err.println("Trials cannot be confined: " + error.getCause());
            System.exit(1);
        }
    }
}
