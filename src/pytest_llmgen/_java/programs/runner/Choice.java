package llmgen;

import java.util.List;
import java.util.regex.Pattern;

/** Which tests of a class run: those that the build would run, less those that are held back. By default, all. */
final class Choice {
    static final List<String> TAGS = Wire.items(System.getProperty("llmgen.tags", ""));
    static final List<String> EXCLUDED_TAGS = Wire.items(System.getProperty("llmgen.excludedTags", ""));
    private static final List<Pattern> LEFT_OUT =
            Wire.items(System.getProperty("llmgen.leftOut", "")).stream().map(Pattern::compile).toList();

    private Choice() {}

    /** `test` is as in `com.acme.CartTest$WhenEmpty#totalIsZero`. */
    static boolean leavesOut(String test) {
        return LEFT_OUT.stream().anyMatch(pattern -> pattern.matcher(test).matches());
    }
}
