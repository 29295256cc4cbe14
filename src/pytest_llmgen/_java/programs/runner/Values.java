package llmgen;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.StringWriter;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.RecordComponent;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.file.Path;
import java.time.temporal.TemporalAccessor;
import java.time.temporal.TemporalAmount;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Turns a value into facts that a test can assert: the value as Java source, or else those of its parts. */
final class Values {
    private static final int LONGEST_SOURCE = 160;
    private static final int MOST_ITEMS = 10;
    private static final int DEEPEST = 3;
    private static final int DEEPEST_OBJECT = 3;
    private static final int MOST_FRAMES = 40;
    private static final String TEMPORARY = System.getProperty("java.io.tmpdir");
    private static final boolean HAS_FACTORIES = Integer.getInteger("llmgen.release") >= 9;

    private final ClassLoader project;
    private final Dependencies dependencies;
    private final Set<String> imports = new TreeSet<>();

    Values(ClassLoader project, Dependencies dependencies) {
        this.project = project;
        this.dependencies = dependencies;
    }

    /** Each is [accessor, its declared type, the value's class, source, imports]. */
    List<Object> facts(Object value) {
        List<Object> facts = new ArrayList<>();
        describe(facts, "", "", value, 0);
        return facts;
    }

    /** `path` leads to the value, through `depth` objects of the project. */
    private void describe(List<Object> facts, String path, String declared, Object value, int depth) {
        if (add(facts, path, declared, value)) {
            return;
        }
        if (value.getClass().isArray()) {
            add(facts, path + ".length", "int", Array.getLength(value));
        } else if (value instanceof Collection<?> items) {
            add(facts, path + ".size()", "int", items.size());
            if (items instanceof List<?> list && isOfTheProject(list.get(0)) && depth < DEEPEST_OBJECT) {
                describe(facts, path + ".get(0)", "Object", list.get(0), depth);
            }
        } else if (value instanceof Map<?, ?> map) {
            add(facts, path + ".size()", "int", map.size());
        } else if (value instanceof Optional<?>) {
            add(facts, path + ".isPresent()", "boolean", true);
        } else if (value instanceof String text) {
            add(facts, path + ".length()", "int", text.length());
        } else if (value instanceof CharSequence || value instanceof StringWriter) {
            add(facts, path + ".toString()", "String", value.toString());
        } else if (value instanceof ByteArrayOutputStream bytes) {
            add(facts, path + ".toByteArray()", "byte[]", bytes.toByteArray());
        } else if ((value instanceof File || value instanceof Path) && depth == 0) {
            addFile(facts, value instanceof Path ? ".toFile()" : "", new File(value.toString()));
        } else if (isOfTheProject(value) && depth < DEEPEST_OBJECT) {
            List<Method> getters = getters(value.getClass());
            for (Field field : value.getClass().getFields()) {
                List<Object> told = new ArrayList<>();
                String ofGetter = "(?i)(get|is)?" + Pattern.quote(field.getName());
                boolean hasGetter = getters.stream().anyMatch(each -> each.getName().matches(ofGetter));
                if (!hasGetter && dependencies.isIndependent(() -> addField(told, path, field, value))) {
                    facts.addAll(told);
                }
            }
            for (Method getter : getters) {
                List<Object> told = new ArrayList<>();
                if (dependencies.isIndependent(() -> addResult(told, path, getter, value, depth))) {
                    facts.addAll(told);
                }
            }
        }
    }

    private boolean isOfTheProject(Object value) {
        return value != null
                && value.getClass().getClassLoader() == project
                && !value.getClass().getName().contains("Mockito");
    }

    private void addField(List<Object> facts, String path, Field field, Object value) {
        if (Modifier.isStatic(field.getModifiers()) || field.isAnnotationPresent(Deprecated.class)) {
            return;
        }
        try {
            dependencies.read(field);
            field.setAccessible(true);
            add(facts, path + "." + field.getName(), field.getType().getSimpleName(), field.get(value));
        } catch (ReflectiveOperationException | RuntimeException unreadable) {
            // The getters may still tell something.
        }
    }

    private void addResult(List<Object> facts, String path, Method getter, Object value, int depth) {
        try {
            getter.setAccessible(true);
            String declared = getter.getReturnType().getSimpleName();
            describe(facts, path + "." + getter.getName() + "()", declared, getter.invoke(value), depth + 1);
        } catch (ReflectiveOperationException | RuntimeException unreadable) {
            // The other getters may still tell something.
        }
    }

    /** Any other file is different where the test runs later. */
    private void addFile(List<Object> facts, String asFile, File file) {
        if (!file.getPath().startsWith(TEMPORARY)) {
            return;
        }
        add(facts, asFile + ".exists()", "boolean", file.exists());
        if (file.isDirectory()) {
            add(facts, asFile + ".list().length", "int", file.list().length);
        } else if (file.isFile()) {
            add(facts, asFile + ".length()", "long", file.length());
        }
    }

    /** Each is [how often, the call as source, imports]. By reflection, since the project may lack Mockito. */
    List<Object> callsOf(Object mock) throws ReflectiveOperationException {
        Object details = Class.forName("org.mockito.Mockito").getMethod("mockingDetails", Object.class).invoke(null, mock);
        Class<?> invocation = Class.forName("org.mockito.invocation.InvocationOnMock");
        Map<String, Integer> counts = new LinkedHashMap<>();
        for (Object each : (Collection<?>) Class.forName("org.mockito.MockingDetails").getMethod("getInvocations").invoke(details)) {
            Method method = (Method) invocation.getMethod("getMethod").invoke(each);
            List<?> arguments = Arrays.asList((Object[]) invocation.getMethod("getArguments").invoke(each));
            String call = joined(method.getName() + "(", arguments, ")", 0);
            if (call != null && call.length() <= LONGEST_SOURCE) {
                counts.merge(call, 1, Integer::sum);
            }
        }
        List<Object> calls = new ArrayList<>();
        counts.forEach((call, count) -> calls.add(List.of(count, call, List.copyOf(imports))));
        return calls;
    }

    static Map<String, Object> thrown(Throwable error) {
        List<String> types = new ArrayList<>();
        for (Class<?> type = error.getClass(); type != Object.class; type = type.getSuperclass()) {
            if (type.getCanonicalName() != null && !Modifier.isPrivate(type.getModifiers())) {
                types.add(type.getCanonicalName());
            }
        }
        Map<String, Object> result = new HashMap<>();
        result.put("types", types);
        result.put("message", String.valueOf(error.getMessage()).lines().findFirst().orElse(""));
        result.put("details", String.valueOf(error.getMessage()).strip().replaceAll("\\s+", " "));
        result.put("frames", Arrays.stream(error.getStackTrace())
                .limit(MOST_FRAMES)
                .map(frame -> List.of(frame.getClassName(), frame.getMethodName(), frame.getLineNumber()))
                .toList());
        return result;
    }

    private static List<Method> getters(Class<?> type) {
        if (type.isRecord()) {
            return Arrays.stream(type.getRecordComponents()).map(RecordComponent::getAccessor).toList();
        }
        Set<String> fields = new TreeSet<>(Set.of("size", "toString", "build"));
        Arrays.stream(type.getDeclaredFields()).forEach(field -> fields.add(field.getName()));
        return Arrays.stream(type.getMethods())
                .filter(m -> m.getParameterCount() == 0 && m.getReturnType() != void.class && !m.isBridge())
                .filter(m -> !Modifier.isStatic(m.getModifiers()) && m.getDeclaringClass() != Object.class)
                .filter(m -> m.getName().matches("(get(?!And)|is)[A-Z].*") || fields.contains(m.getName()))
                .filter(m -> m.getDeclaringClass() != Throwable.class || m.getName().equals("getMessage"))
                .filter(m -> !m.isAnnotationPresent(Deprecated.class) && !m.getName().equals("getLocalizedMessage"))
                // One that declares an exception does work, such as reading, and may change its object.
                .filter(m -> m.getExceptionTypes().length == 0)
                .sorted(Comparator.comparing(Method::getName))
                .toList();
    }

    private boolean add(List<Object> facts, String accessor, String declared, Object value) {
        imports.clear();
        String source = source(value, 0);
        if (source == null || source.length() > LONGEST_SOURCE) {
            return false;
        }
        String kind = value == null ? "null" : value.getClass().getSimpleName();
        return facts.add(List.of(accessor, declared, kind, source, List.copyOf(imports)));
    }

    /** An expression that equals the value; null where there is none. */
    private String source(Object value, int depth) {
        if (value == null || value instanceof Boolean) {
            return String.valueOf(value);
        } else if (value instanceof String text) {
            return text.length() > LONGEST_SOURCE ? null : Wire.quoted(text);
        } else if (value instanceof Character character) {
            String quoted = Wire.quoted(character.toString());
            return character == '\'' ? "'\\''" : "'" + quoted.substring(1, quoted.length() - 1) + "'";
        } else if (value instanceof BigDecimal || value instanceof BigInteger) {
            return "new " + name(value.getClass()) + "(\"" + value + "\")";
        } else if (value instanceof Number number) {
            return number(number);
        } else if (value instanceof Enum<?> constant) {
            return name(constant.getDeclaringClass()) + "." + constant.name();
        } else if ((value instanceof TemporalAccessor || value instanceof TemporalAmount)
                && value.getClass().getPackageName().equals("java.time")) {
            return name(value.getClass()) + ".parse(\"" + value + "\")";
        }
        return depth < DEEPEST ? composite(value, depth) : null;
    }

    private String composite(Object value, int depth) {
        if (value instanceof Optional<?> optional) {
            return joined(name(Optional.class) + (optional.isEmpty() ? ".empty(" : ".of("), optional.stream().toList(), ")", depth);
        } else if (value instanceof List<?> list && list.size() <= MOST_ITEMS) {
            boolean modern = HAS_FACTORIES && list.stream().allMatch(item -> item != null);
            return joined(modern ? name(List.class) + ".of(" : name(Arrays.class) + ".asList(", list, ")", depth);
        } else if (value instanceof Set<?> set && set.size() <= MOST_ITEMS && HAS_FACTORIES) {
            return joined(name(Set.class) + ".of(", sorted(set), ")", depth);
        } else if (value instanceof Map<?, ?> map && map.size() <= MOST_ITEMS && HAS_FACTORIES) {
            List<Object> flat = new ArrayList<>();
            sorted(map.keySet()).forEach(key -> flat.addAll(Arrays.asList(key, map.get(key))));
            return joined(name(Map.class) + ".of(", flat, ")", depth);
        } else if (value.getClass().isArray() && depth == 0 && Array.getLength(value) <= 2 * MOST_ITEMS) {
            Class<?> component = value.getClass().getComponentType();
            List<Object> items = IntStream.range(0, Array.getLength(value)).mapToObj(at -> Array.get(value, at)).toList();
            String source = joined("new " + name(component) + "[] {", items, "}", depth);
            return source != null && component.isPrimitive() ? source.replaceAll("\\((byte|short)\\) ", "") : source;
        } else if (value instanceof Record && depth > 0) {
            List<Object> parts = new ArrayList<>();
            for (Method accessor : getters(value.getClass())) {
                try {
                    accessor.setAccessible(true);
                    parts.add(accessor.invoke(value));
                } catch (ReflectiveOperationException | RuntimeException unreadable) {
                    return null;
                }
            }
            return joined("new " + name(value.getClass()) + "(", parts, ")", depth);
        }
        return null;
    }

    private static List<?> sorted(Collection<?> items) {
        return items.stream().sorted(Comparator.comparing(String::valueOf)).toList();
    }

    private String joined(String opening, List<?> items, String closing, int depth) {
        List<String> parts = new ArrayList<>();
        for (Object item : items) {
            parts.add(source(item, depth + 1));
        }
        return parts.contains(null) ? null : opening + String.join(", ", parts) + closing;
    }

    private static String number(Number number) {
        String type = number.getClass().getSimpleName();
        String text = number.toString();
        if (!number.getClass().getPackageName().equals("java.lang")) {
            return null;
        } else if (text.equals("NaN")) {
            return type + ".NaN";
        } else if (text.endsWith("Infinity")) {
            return type + (text.startsWith("-") ? ".NEGATIVE_INFINITY" : ".POSITIVE_INFINITY");
        } else if (Set.of(Integer.MAX_VALUE, Long.MAX_VALUE, Double.MAX_VALUE).contains(number)) {
            return type + ".MAX_VALUE";
        } else if (Set.of(Integer.MIN_VALUE, Long.MIN_VALUE, Double.MIN_VALUE).contains(number)) {
            return type + ".MIN_VALUE";
        }
        return switch (type) {
            case "Long" -> text + "L";
            case "Float" -> text + "f";
            case "Short" -> "(short) " + text;
            case "Byte" -> "(byte) " + text;
            default -> text;
        };
    }

    private String name(Class<?> type) {
        if (type.isArray()) {
            return name(type.getComponentType()) + "[]";
        } else if (type.getEnclosingClass() != null) {
            return name(type.getEnclosingClass()) + "." + type.getSimpleName();
        } else if (!type.getPackageName().equals("java.lang") && !type.getPackageName().isEmpty()) {
            imports.add(type.getName());
        }
        return type.getSimpleName();
    }
}
