package llmgen;

import java.lang.reflect.Method;
import java.util.stream.Stream;

/** A version of JUnit. Only the one that the project has is compiled. */
interface Framework {
    interface Listener {
        /** `status` is passed, failed or skipped. */
        void finished(String name, String status, Throwable error);
    }

    /** Runs one method. Where that is null, it runs the `Choice` of the class's tests. */
    void run(Class<?> type, Method method, Listener listener);

    /** The `Choice` of the class's tests, as in `com.acme.CartTest#adds`. A test may come once for each row. */
    Stream<String> list(Class<?> type);

    /** Holds one test that does nothing. */
    Class<?> warmUp();
}
