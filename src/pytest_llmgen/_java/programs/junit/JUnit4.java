package llmgen;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import junit.framework.TestCase;
import org.junit.Test;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.RunWith;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;

final class JUnit4 implements Framework {
    public static class WarmUp {
        @Test
        public void nothing() {}
    }

    @Override
    public Class<?> warmUp() {
        return WarmUp.class;
    }

    @Override
    public void run(Class<?> type, Method method, Listener listener) {
        boolean hasTests = type.isAnnotationPresent(RunWith.class)
                || TestCase.class.isAssignableFrom(type)
                || Arrays.stream(type.getMethods()).anyMatch(each -> each.isAnnotationPresent(Test.class));
        if (!hasTests || Modifier.isAbstract(type.getModifiers())) {
            return;
        }
        Set<Description> told = new HashSet<>();
        JUnitCore core = new JUnitCore();
        core.addListener(new RunListener() {
            @Override
            public void testFailure(Failure failure) {
                tell(failure.getDescription(), "failed", failure.getException());
            }

            @Override
            public void testAssumptionFailure(Failure failure) {
                tell(failure.getDescription(), "skipped", null);
            }

            @Override
            public void testIgnored(Description test) {
                tell(test, "skipped", null);
            }

            @Override
            public void testFinished(Description test) {
                tell(test, "passed", null);
            }

            private void tell(Description test, String status, Throwable error) {
                if (told.add(test)) {
                    listener.finished(test.isTest() ? test.getMethodName() : test.getClassName(), status, error);
                }
            }
        });
        core.run(method == null ? Request.aClass(type) : Request.aClass(type).filterWith(only(method)));
    }

    /** With each of its rows, where the class is parameterized. Those are named as in `adds[0]`. */
    private static Filter only(Method method) {
        return new Filter() {
            @Override
            public boolean shouldRun(Description test) {
                String name = test.getMethodName();
                return name == null
                        ? test.getChildren().stream().anyMatch(this::shouldRun)
                        : name.replaceFirst("(?s)\\[.*", "").equals(method.getName());
            }

            @Override
            public String describe() {
                return method.getName();
            }
        };
    }
}
