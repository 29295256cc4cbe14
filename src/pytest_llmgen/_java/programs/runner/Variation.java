package llmgen;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.charset.Charset;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.TimeZone;
import llmgen.gate.Gate;

/** The defaults of one confined run. Between them, the variations have each kind of convention that there is. */
record Variation(int number) {
    /** The extremes, broken hours and summer times. None is a zone that a test would set itself. */
    private static final List<String> ZONES = List.of(
            "Atlantic/Reykjavik", "Pacific/Chatham", "Pacific/Marquesas", "Etc/GMT-14", "Etc/GMT+12", "America/St_Johns",
            "Europe/Vaduz", "Australia/Lord_Howe", "Asia/Kathmandu", "America/Asuncion");
    /** Other rules for letter case, separators, digits, minus signs, currencies, calendars and weeks. */
    private static final List<String> LOCALES = List.of(
            "en-US", "tr-TR", "de-CH", "ar-EG", "th-TH-u-ca-buddhist-nu-thai", "fr-FR", "lt-LT", "en-IN",
            "ja-JP-u-ca-japanese", "en");
    private static final List<Charset> CHARSETS = List.of(UTF_8, ISO_8859_1, US_ASCII);
    /** Another year, month, weekday and time of day. */
    private static final Duration SHIFT = Duration.ofDays(409).plusHours(7).plusMinutes(23);

    /** Sets what has a setter, and returns the rest. */
    Gate.Answers apply() {
        String lineSeparator = number % 2 == 0 ? "\n" : "\r\n";
        TimeZone.setDefault(TimeZone.getTimeZone(pick(ZONES)));
        Locale.setDefault(Locale.forLanguageTag(pick(LOCALES)));
        System.setProperty("line.separator", lineSeparator);
        return new Gate.Answers(SHIFT.multipliedBy(number).toMillis(), pick(CHARSETS), lineSeparator, number % 2 == 1);
    }

    private <T> T pick(List<T> choices) {
        return choices.get(number % choices.size());
    }
}
