package llmgen;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.function.Predicate;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * Follows values that differ elsewhere, such as the time, or that are secret, through the project's bytecode.
 *
 * <p>Each instruction that makes such a value is a site. The value may be copied to variables, fields and parameters,
 * be calculated with and be logged: none of that can change what a test sees or does. Anything else is a use: a
 * branch, a call of unknown code, a result for an unknown caller. Sites and uses are made to tell `Watch` when they
 * run. A run that reaches no use of a site that it reached would go the same way for any value from there.
 *
 * <p>This class holds what passes between methods. `MethodFlow` follows the values within one.
 */
final class Flow {
    /** No instruction fills a constant, so all secret ones have this site, which every run counts as reached. */
    private static final String SECRET_CONSTANT = "-1";

    private final IgnoredSources ignored;
    private final Map<String, ClassNode> classes = new HashMap<>();
    private final Map<AbstractInsnNode, Integer> sites = new HashMap<>();
    /** What may be in each field, parameter and result. */
    private final Map<String, Taint> slots = new HashMap<>();
    /** The names of the members that have such a slot. */
    private final Set<String> members = new HashSet<>();

    private int nextSite;
    private boolean isLearning;
    private boolean hasLearnt;

    Flow(IgnoredSources ignored) {
        this.ignored = ignored;
    }

    /** Rewrites the project's classes, all at once. */
    void follow(Collection<ClassNode> project) {
        project.forEach(type -> classes.put(type.name, type));
        isLearning = true;
        do {
            hasLearnt = false;
            project.forEach(type -> type.methods.forEach(method -> flowIn(type, method).analyse()));
        } while (hasLearnt);
        project.forEach(this::rewrite);
        isLearning = false;
    }

    /** Also for a candidate, which comes later. What it gives to a slot that is not followed counts as used. */
    void rewrite(ClassNode type) {
        for (MethodNode method : type.methods) {
            MethodFlow flow = flowIn(type, method);
            flow.analyse();
            flow.addHooks();
        }
    }

    /** The sites of each field that has any, by `com.acme.Cart.name`, for code that reads fields by reflection. */
    Properties fields() {
        Properties fields = new Properties();
        for (ClassNode type : classes.values()) {
            for (FieldNode field : type.fields) {
                String name = type.name.replace('/', '.') + "." + field.name;
                Taint held = read(type.name + "." + field.name, 1);
                if (field.value != null && ignored.isSecret(type, field.name)) {
                    fields.put(name, SECRET_CONSTANT);
                } else if (!held.isClean()) {
                    fields.put(name, held.listed());
                }
            }
        }
        return fields;
    }

    private MethodFlow flowIn(ClassNode type, MethodNode method) {
        return new MethodFlow(this, type, method, ignored.in(type));
    }

    int site(AbstractInsnNode instruction) {
        return sites.computeIfAbsent(instruction, unused -> nextSite++);
    }

    boolean isProject(String owner) {
        return classes.containsKey(owner);
    }

    boolean isPrivate(String owner) {
        return isProject(owner) && ignored.in(classes.get(owner)).isPrivate();
    }

    boolean isFollowed(String member) {
        return members.contains(member);
    }

    Taint read(String slot, int size) {
        return Taint.clean(size).and(slots.getOrDefault(slot, Taint.clean(size)));
    }

    /** False where the value cannot be followed into that slot, which may be null. */
    boolean store(String slot, String member, Taint value) {
        if (slot == null) {
            return false;
        }
        Taint old = read(slot, 1);
        Taint both = old.and(value);
        if (isLearning && !both.equals(old)) {
            slots.put(slot, both);
            members.add(member);
            hasLearnt = true;
        }
        return isLearning || both.equals(old);
    }

    /** Null for a field outside the project. */
    String field(String owner, String name) {
        ClassNode holder = declaring(owner, type -> type.fields.stream().anyMatch(field -> field.name.equals(name)));
        return holder == null ? null : holder.name + "." + name;
    }

    /** Null for a method without code in the project. Methods that may override each other share their slots. */
    String parameter(String owner, String name, String type, int number) {
        ClassNode holder = declaring(owner, each -> method(each, name, type) != null);
        MethodNode method = holder == null ? null : method(holder, name, type);
        if (method == null || method.instructions.size() == 0) {
            return null;
        }
        return (isBound(method) ? holder.name : "") + "." + name + type + number;
    }

    /** Null for a method that a library may call, such as `toString`, a getter or a lambda. */
    String result(String owner, String name, String type) {
        ClassNode holder = declaring(owner, each -> method(each, name, type) != null);
        MethodNode method = holder == null ? null : method(holder, name, type);
        boolean isKnown = method != null && isBound(method) && (method.access & Opcodes.ACC_SYNTHETIC) == 0;
        return isKnown ? holder.name + "." + name + type : null;
    }

    private static boolean isBound(MethodNode method) {
        return (method.access & (Opcodes.ACC_STATIC | Opcodes.ACC_PRIVATE)) != 0 || method.name.equals("<init>");
    }

    private static MethodNode method(ClassNode holder, String name, String type) {
        return holder.methods.stream().filter(each -> each.name.equals(name) && each.desc.equals(type)).findFirst().orElse(null);
    }

    private ClassNode declaring(String owner, Predicate<ClassNode> declares) {
        ClassNode type = classes.get(owner);
        if (type == null || declares.test(type)) {
            return type;
        }
        ClassNode found = declaring(type.superName, declares);
        for (String each : found == null ? type.interfaces : List.<String>of()) {
            found = found == null ? declaring(each, declares) : found;
        }
        return found;
    }
}
