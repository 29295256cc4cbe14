package llmgen;

import static org.junit.platform.engine.discovery.DiscoverySelectors.selectClass;
import static org.junit.platform.engine.discovery.DiscoverySelectors.selectMethod;

import java.lang.reflect.Method;
import org.junit.jupiter.api.Test;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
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
        launcher.execute(
                LauncherDiscoveryRequestBuilder.request()
                        .selectors(method == null ? selectClass(type) : selectMethod(type, method))
                        .build(),
                adapter);
    }
}
