package llmgen;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** A request is one line of tab-separated Base64 fields. A reply is one marked line of JSON. */
final class Wire {
    interface Handler {
        Object answer(List<String> request) throws Exception;
    }

    /** The JVM itself may print to the same stream. */
    private static final String MARK = "\nllmgen-reply ";

    private Wire() {}

    static void serve(Handler handler) throws IOException {
        PrintStream replies = System.out;
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        System.setOut(System.err);
        ProcessHandle.current().parent().ifPresent(parent -> parent.onExit().thenRun(Wire::halt));
        for (String line; (line = requests.readLine()) != null; ) {
            List<String> fields = new ArrayList<>();
            for (String field : line.split("\t", -1)) {
                fields.add(new String(Base64.getDecoder().decode(field), UTF_8));
            }
            String reply;
            try {
                reply = json(Map.of("answer", handler.answer(fields)));
            } catch (Exception | LinkageError | StackOverflowError | AssertionError error) {
                StringWriter trace = new StringWriter();
                error.printStackTrace(new PrintWriter(trace));
                reply = json(Map.of("error", trace.toString()));
            }
            replies.println(MARK + reply);
            replies.flush();
        }
        halt();
    }

    static List<String> items(String field) {
        return field.isEmpty() ? List.of() : List.of(field.split("\n"));
    }

    private static void halt() {
        Runtime.getRuntime().halt(0);
    }

    static String json(Object value) {
        if (value instanceof Map<?, ?> map) {
            return map.entrySet().stream()
                    .map(entry -> json(entry.getKey().toString()) + ":" + json(entry.getValue()))
                    .collect(Collectors.joining(",", "{", "}"));
        }
        if (value instanceof Collection<?> items) {
            return items.stream().map(Wire::json).collect(Collectors.joining(",", "[", "]"));
        }
        return value instanceof String text ? quoted(text) : String.valueOf(value);
    }

    /** In ASCII, and valid both as JSON and as Java. */
    static String quoted(String text) {
        StringBuilder result = new StringBuilder("\"");
        for (char character : text.toCharArray()) {
            int escape = "\"\\\n\r\t".indexOf(character);
            if (escape >= 0) {
                result.append('\\').append("\"\\nrt".charAt(escape));
            } else if (character < ' ' || character > '~') {
                result.append("\\u").append(Integer.toHexString(0x10000 | character), 1, 5);
            } else {
                result.append(character);
            }
        }
        return result.append('"').toString();
    }
}
