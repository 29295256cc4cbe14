package llmgen;

import java.lang.reflect.Method;

/** A version of JUnit. Only the one that the project has is compiled. */
interface Framework {
    interface Listener {
        /** `status` is passed, failed or skipped. */
        void finished(String name, String status, Throwable error);
    }

    /** Runs one method, or the whole class where that is null. */
    void run(Class<?> type, Method method, Listener listener);

    /** Holds one test that does nothing. */
    Class<?> warmUp();
}
