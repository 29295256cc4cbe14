package llmgen;

import static org.junit.platform.engine.discovery.DiscoverySelectors.selectClass;
import static org.junit.platform.engine.discovery.DiscoverySelectors.selectMethod;

import java.lang.reflect.Method;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.platform.engine.DiscoverySelector;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.LauncherDiscoveryRequest;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TagFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

final class JUnit5 implements Framework {
    static class WarmUp {
        @Test
        void nothing() {}
    }

    private final Launcher launcher = LauncherFactory.create();

    @Override
    public Class<?> warmUp() {
        return WarmUp.class;
    }

    @Override
    public void run(Class<?> type, Method method, Listener listener) {
        TestExecutionListener adapter = new TestExecutionListener() {
            @Override
            public void executionSkipped(TestIdentifier test, String reason) {
                listener.finished(test.getLegacyReportingName(), "skipped", null);
            }

            @Override
            public void executionFinished(TestIdentifier test, TestExecutionResult result) {
                String status = switch (result.getStatus()) {
                    case SUCCESSFUL -> "passed";
                    case ABORTED -> "skipped";
                    case FAILED -> "failed";
                };
                if (test.isTest() || !status.equals("passed")) {
                    listener.finished(test.getLegacyReportingName(), status, result.getThrowable().orElse(null));
                }
            }
        };
        launcher.execute(method == null ? chosen(type) : request(selectMethod(type, method)).build(), adapter);
    }

    @Override
    public Stream<String> list(Class<?> type) {
        TestPlan plan = launcher.discover(chosen(type));
        return plan.getRoots().stream()
                .flatMap(root -> plan.getDescendants(root).stream())
                .flatMap(test -> name(test.getSource()).stream());
    }

    private static LauncherDiscoveryRequest chosen(Class<?> type) {
        PostDiscoveryFilter byName = test -> FilterResult.includedIf(name(test.getSource()).filter(Choice::leavesOut).isEmpty());
        LauncherDiscoveryRequestBuilder request = request(selectClass(type)).filters(byName);
        if (!Choice.TAGS.isEmpty()) {
            request.filters(TagFilter.includeTags(Choice.TAGS));
        }
        if (!Choice.EXCLUDED_TAGS.isEmpty()) {
            request.filters(TagFilter.excludeTags(Choice.EXCLUDED_TAGS));
        }
        return request.build();
    }

    private static LauncherDiscoveryRequestBuilder request(DiscoverySelector selector) {
        // A run's time and its leaks are those of one thread.
        return LauncherDiscoveryRequestBuilder.request()
                .selectors(selector)
                .configurationParameter("junit.jupiter.execution.parallel.enabled", "false");
    }

    private static Optional<String> name(Optional<TestSource> source) {
        return source.filter(MethodSource.class::isInstance)
                .map(MethodSource.class::cast)
                .map(method -> method.getClassName() + "#" + method.getMethodName());
    }
}
