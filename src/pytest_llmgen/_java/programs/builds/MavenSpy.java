package llmgen;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.UUID;
import org.apache.maven.eventspy.AbstractEventSpy;

/**
 * Reports on each module as Maven is about to compile its tests. By then the classpath is resolved and plugins have
 * set their properties, and the report is there even if a test does not compile.
 */
public class MavenSpy extends AbstractEventSpy {
    @Override
    public void onEvent(Object event) throws ReflectiveOperationException, IOException {
        if (!event.getClass().getSimpleName().endsWith("ExecutionEvent")
                || !get(event, "getType").toString().equals("MojoStarted")
                || !"test-compile".equals(get(event, "getMojoExecution", "getLifecyclePhase"))
                || !"testCompile".equals(get(event, "getMojoExecution", "getGoal"))) {
            return;
        }
        Object project = get(event, "getProject");
        Path folder = Path.of(get(project, "getBasedir").toString());
        Map<String, Object> report = Map.of(
                "folder", folder.toString(),
                "output", get(project, "getBuild", "getDirectory"),
                "classes", get(project, "getBuild", "getOutputDirectory"),
                "testClasses", get(project, "getBuild", "getTestOutputDirectory"),
                "sources", get(project, "getCompileSourceRoots"),
                "testSources", get(project, "getTestCompileSourceRoots"),
                "classpath", get(project, "getTestClasspathElements"),
                "surefire", surefire(project),
                "properties", properties(project, get(event, "getSession")));
        Path reports = Path.of(((Properties) get(event, "getSession", "getUserProperties")).getProperty("llmgen.reports"));
        // Of several executions for one module, the last counts.
        Files.writeString(reports.resolve(UUID.nameUUIDFromBytes(folder.toString().getBytes()) + ".json"), Wire.json(report));
    }

    private static String surefire(Object project) throws ReflectiveOperationException {
        Object configuration = project.getClass()
                .getMethod("getGoalConfiguration", String.class, String.class, String.class, String.class)
                .invoke(project, "org.apache.maven.plugins", "maven-surefire-plugin", "default-test", "test");
        return Objects.toString(configuration, "");
    }

    private static Map<Object, Object> properties(Object project, Object session) throws ReflectiveOperationException {
        Map<Object, Object> all = new HashMap<>((Properties) get(project, "getProperties"));
        all.putAll((Properties) get(session, "getUserProperties"));
        all.put("settings.localRepository", get(session, "getLocalRepository", "getBasedir"));
        all.replaceAll((name, value) -> value.toString());
        return all;
    }

    /** Follows a chain of getters. */
    private static Object get(Object start, String... getters) throws ReflectiveOperationException {
        Object value = start;
        for (String name : getters) {
            var getter = value.getClass().getMethod(name);
            getter.setAccessible(true);
            value = getter.invoke(value);
        }
        return value;
    }
}
