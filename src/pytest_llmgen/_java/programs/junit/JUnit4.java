package llmgen;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import junit.framework.TestCase;
import org.junit.Test;
import org.junit.experimental.categories.Category;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.RunWith;
import org.junit.runner.Runner;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.manipulation.NoTestsRemainException;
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
        if (!hasTests(type)) {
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
        Predicate<Description> isWanted = method == null ? JUnit4::isChosen : test -> methodOf(test).equals(method.getName());
        Runner runner = Request.aClass(type).getRunner();
        try {
            only(isWanted).apply(runner);
        } catch (NoTestsRemainException none) {
            return;
        }
        core.run(runner);
    }

    @Override
    public Stream<String> list(Class<?> type) {
        Stream<Description> all = hasTests(type) ? leaves(Request.aClass(type).getRunner().getDescription()) : Stream.empty();
        return all.filter(JUnit4::isChosen).map(JUnit4::name);
    }

    private static boolean hasTests(Class<?> type) {
        boolean hasTests = type.isAnnotationPresent(RunWith.class)
                || TestCase.class.isAssignableFrom(type)
                || Arrays.stream(type.getMethods()).anyMatch(each -> each.isAnnotationPresent(Test.class));
        return hasTests && !Modifier.isAbstract(type.getModifiers());
    }

    private static boolean isChosen(Description test) {
        return !Choice.leavesOut(name(test))
                && (Choice.TAGS.isEmpty() || isInCategory(test, Choice.TAGS))
                && (Choice.EXCLUDED_TAGS.isEmpty() || !isInCategory(test, Choice.EXCLUDED_TAGS));
    }

    private static boolean isInCategory(Description test, List<String> names) {
        Class<?> owner = test.getTestClass();
        return Stream.of(test.getAnnotation(Category.class), owner == null ? null : owner.getAnnotation(Category.class))
                .filter(Objects::nonNull)
                .flatMap(marked -> Arrays.stream(marked.value()))
                .anyMatch(category -> isOneOf(category, names));
    }

    /** A category includes those that extend it. */
    private static boolean isOneOf(Class<?> category, List<String> names) {
        return category != null
                && (names.contains(category.getName())
                        || isOneOf(category.getSuperclass(), names)
                        || Arrays.stream(category.getInterfaces()).anyMatch(each -> isOneOf(each, names)));
    }

    private static Stream<Description> leaves(Description test) {
        return test.getMethodName() == null ? test.getChildren().stream().flatMap(JUnit4::leaves) : Stream.of(test);
    }

    private static String name(Description test) {
        return test.getClassName() + "#" + methodOf(test);
    }

    /** The rows of a parameterized class are named as in `adds[0]`. */
    private static String methodOf(Description test) {
        return test.getMethodName().replaceFirst("(?s)\\[.*", "");
    }

    private static Filter only(Predicate<Description> isWanted) {
        return new Filter() {
            @Override
            public boolean shouldRun(Description test) {
                return leaves(test).anyMatch(isWanted);
            }

            @Override
            public String describe() {
                return "the chosen tests";
            }
        };
    }
}
