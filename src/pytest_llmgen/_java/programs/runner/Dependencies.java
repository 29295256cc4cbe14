package llmgen;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.TimeZone;
import java.util.TreeSet;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;

/**
 * What one run asked that has another answer elsewhere or later: the clock, chance, the environment, the machine.
 *
 * <p>Asking makes the run depend on the answer, unless `Flow` has followed that call's result through the project's
 * code. Such a call has a number, its site, and counts only if the run also reaches a use of that site.
 */
final class Dependencies {
    /** Stands for a literal of a source file that git ignores. */
    static final String PRIVATE = "private";

    private record Call(int site, String method) {}

    /** What libraries' classes asked while they were initialised, in this run or an earlier one. */
    private static final Map<String, String> IN_STATIC_FIELDS = new ConcurrentHashMap<>();
    private static final Set<Object> UNSEEDED = Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));

    private static final int SECRET_CONSTANT = -1;
    /** What `Flow.fields` has found. */
    private static Properties fieldSites;

    private final ClassLoader project;
    /** False for the project's own tests, which may use what they like. */
    private final boolean stopsSecrets;
    private final Properties properties = (Properties) System.getProperties().clone();
    private final String zone = TimeZone.getDefault().getID();
    private final ThreadLocal<Call> following = new ThreadLocal<>();
    private final Map<Integer, String> askedBySite = new ConcurrentHashMap<>();
    /** Each lists the sites whose values one instruction may have been given, as in "3,7". */
    private final Set<String> uses = ConcurrentHashMap.newKeySet();

    /** The sites of the value that a property is about to get, and of those that properties have got. */
    private final ThreadLocal<String> nextValue = new ThreadLocal<>();
    private final Map<String, String> sitesByProperty = new ConcurrentHashMap<>();
    /** Classes that the test has mocked or extended. */
    private final Set<String> intercepted = ConcurrentHashMap.newKeySet();

    private volatile String unfollowed;
    private volatile boolean isStopped;
    private volatile boolean usesConventions;
    private volatile boolean taughtLibrary;

    Dependencies(ClassLoader project, boolean stopsSecrets) throws IOException {
        this.project = project;
        this.stopsSecrets = stopsSecrets;
        askedBySite.put(SECRET_CONSTANT, PRIVATE);
        if (fieldSites == null) {
            fieldSites = new Properties();
            try (InputStream listing = project.getResourceAsStream("llmgen-fields")) {
                fieldSites.load(listing);
            }
        }
    }

    /** Between the tests of one run: one may reach a site, and another a use, with a value of its own. */
    void nextTest() {
        String found = dependency();
        unfollowed = found.isEmpty() ? null : found;
        askedBySite.keySet().retainAll(Set.of(SECRET_CONSTANT));
        uses.clear();
        intercepted.clear();
    }

    void hear(String event, Object operand) {
        switch (event) {
            case "clock" -> timeOrZone((String) operand);
            case "zone" -> {
                // A test that has set the zone itself gets the same one anywhere.
                if (((TimeZone) operand).getID().equals(zone)) {
                    timeOrZone("the time zone");
                }
            }
            case "machine" -> asked(new Caller(project), (String) operand);
            case "setting" -> askedByName((String) operand);
            case "variable" -> askedByName("the environment variable " + operand);
            case "property" -> property((String) operand);
            case "locale" -> locale();
            case "convention" -> usesConventions = usesConventions || new Caller(project).isProject();
            case "field" -> reflected((Field) operand);
            case "serialize" -> {
                for (Class<?> type = operand == null ? null : operand.getClass(); type != null; type = type.getSuperclass()) {
                    Arrays.stream(type.getDeclaredFields()).filter(each -> !Modifier.isStatic(each.getModifiers())).forEach(this::reflected);
                }
            }
            case "unseeded" -> UNSEEDED.add(operand);
            case "seeded" -> UNSEEDED.remove(operand);
            case "draw", "chance" -> {
                if (needsTelling() && (operand == null || UNSEEDED.contains(operand))) {
                    asked(new Caller(project), "chance");
                }
            }
            default -> throw new IllegalArgumentException(event);
        }
    }

    /** Walking the stack is too slow for each turn of a loop. */
    private boolean needsTelling() {
        Call call = following.get();
        return unfollowed == null && (call == null || !askedBySite.containsKey(call.site()));
    }

    private void timeOrZone(String what) {
        if (needsTelling()) {
            Caller caller = new Caller(project);
            // A format takes the time only to guess a century, and is often given another zone next.
            if (caller.passes("java\\.text\\.SimpleDateFormat\\.<init>|java\\.util\\.zip\\.")) {
                usesConventions |= caller.isProject();
            } else {
                asked(caller, what);
            }
        }
    }

    /** Nearly all formatting takes the default locale. Only code that gets hold of it can single one out. */
    private void locale() {
        Caller caller = new Caller(project);
        if (caller.passesOnly("java\\.util\\.Locale\\.\\w+")) {
            asked(caller, "the default locale");
        } else {
            usesConventions |= caller.isProject();
        }
    }

    private void reflected(Field field) {
        if (sitesOf(field) != null && new Caller(project).isProject()) {
            read(field);
        }
    }

    /** Reflection gets round the uses that `Flow` has marked. */
    void read(Field field) {
        Optional.ofNullable(sitesOf(field)).ifPresent(this::use);
    }

    private static String sitesOf(Field field) {
        return fieldSites.getProperty(field.getDeclaringClass().getName() + "." + field.getName());
    }

    private void property(String name) {
        if (name == null || name.isEmpty()) {
            return;
        }
        String earlier = sitesByProperty.get(name);
        Optional.ofNullable(nextValue.get()).ifPresent(sites -> sitesByProperty.put(name, sites));
        nextValue.remove();
        if (!Objects.equals(properties.getProperty(name), System.getProperty(name))) {
            // The test has set it, which pins it unless the value came from a site.
            Optional.ofNullable(earlier).ifPresent(this::use);
        } else if (name.equals("line.separator")) {
            usesConventions = true;
        } else if (!name.equals("file.separator") && !name.equals("path.separator")) {
            askedByName("the system property " + name);
        }
    }

    private void askedByName(String what) {
        Caller caller = new Caller(project);
        if (caller.askedByName()) {
            asked(caller, what);
        }
    }

    void asked(Caller caller, String what) {
        if (!caller.isProject()) {
            return;
        }
        Call call = following.get();
        if (!caller.initialising().isEmpty()) {
            caller.initialising().forEach(owner -> IN_STATIC_FIELDS.putIfAbsent(owner, what));
        } else if (call != null && call.method().equals(caller.called())) {
            askedBySite.putIfAbsent(call.site(), what);
        } else if (unfollowed == null) {
            unfollowed = what;
            taughtLibrary = caller.passesLibrary();
        }
    }

    void following(int site, String method) {
        following.set(new Call(site, method));
    }

    void followed() {
        following.set(null);
    }

    void privateLiteral(int site) {
        if (askedBySite.put(site, PRIVATE) == null || isStopped) {
            stopSecret();
        }
    }

    void libraryField(int site, String owner) {
        Optional.ofNullable(IN_STATIC_FIELDS.get(owner)).ifPresent(what -> askedBySite.put(site, what));
    }

    void use(String sites) {
        if (uses.add(sites) || isStopped) {
            stopSecret();
        }
    }

    void setting(String sites) {
        nextValue.set(sites);
    }

    void intercepting(String type) {
        intercepted.add(type);
    }

    /** Arguments for a method of `owner`, which a mock would record. */
    void pass(String sites, String owner) {
        for (String type : intercepted) {
            if (type.equals("java/lang/Object") || loaded(owner).isAssignableFrom(loaded(type))) {
                use(sites);
            }
        }
    }

    private Class<?> loaded(String name) {
        try {
            return project.loadClass(name.replace('/', '.'));
        } catch (ClassNotFoundException missing) {
            return Object.class;
        }
    }

    /** Before the use, so that a secret never gets to where it is not followed, such as a library's cache. */
    private void stopSecret() {
        isStopped = stopsSecrets && used().contains(PRIVATE);
        if (isStopped) {
            throw new SecurityException("it uses a value from a file that git ignores");
        }
    }

    /** Runs a look of our own, such as a getter. False if it used a followed answer; that is then forgotten. */
    boolean isIndependent(Runnable look) {
        Set<String> before = new HashSet<>(uses);
        boolean wasIndependent = used().isEmpty();
        look.run();
        boolean isIndependent = used().isEmpty();
        if (wasIndependent && !isIndependent) {
            uses.retainAll(before);
        }
        return isIndependent;
    }

    private TreeSet<String> used() {
        TreeSet<String> used = new TreeSet<>();
        for (String sites : uses) {
            for (String site : sites.split(",")) {
                Optional.ofNullable(askedBySite.get(Integer.valueOf(site))).ifPresent(used::add);
            }
        }
        return used;
    }

    /** Empty where the run depends on nothing. */
    String dependency() {
        TreeSet<String> used = used();
        if (used.contains(PRIVATE)) {
            return PRIVATE;
        }
        return used.isEmpty() ? Objects.requireNonNullElse(unfollowed, "") : used.first();
    }

    /** Whether it took a default of which there are few kinds, such as the locale or the charset. */
    boolean usesConventions() {
        return usesConventions;
    }

    boolean taughtLibrary() {
        return taughtLibrary;
    }
}
