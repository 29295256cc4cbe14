package llmgen;

import static org.objectweb.asm.Opcodes.*;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import llmgen.Taint.Origin;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.AnnotationNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.LineNumberNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.analysis.Analyzer;
import org.objectweb.asm.tree.analysis.AnalyzerException;
import org.objectweb.asm.tree.analysis.Frame;
import org.objectweb.asm.tree.analysis.Interpreter;
import org.objectweb.asm.tree.analysis.SourceInterpreter;

/** The sites and uses of one method; see `Flow`. ASM's analyzer runs it over the instructions until nothing changes. */
final class MethodFlow extends Interpreter<Taint> {
    /** It knows how many slots each instruction's result takes, and does not look at the operands. */
    private static final SourceInterpreter SIZES = new SourceInterpreter();

    private static final Pattern PLAIN_TYPE = Pattern.compile("[A-Z]|Ljava/(lang/String|io/File|nio/file/Path);");

    private final Flow flow;
    private final ClassNode owner;
    private final MethodNode method;
    private final Set<AbstractInsnNode> secrets = new HashSet<>();
    private final Map<AbstractInsnNode, Taint> uses = new HashMap<>();
    /** The arguments of calls. They are used if the test has put something of its own in the callee's place. */
    private final Map<AbstractInsnNode, Taint> passed = new HashMap<>();
    private boolean mentionsSecret;
    /** What the last constructor call made. */
    private Taint built;

    MethodFlow(Flow flow, ClassNode owner, MethodNode method, IgnoredSources.Source source) {
        super(ASM9);
        this.flow = flow;
        this.owner = owner;
        this.method = method;
        int line = 0;
        for (AbstractInsnNode each : method.instructions) {
            if (each instanceof LineNumberNode number) {
                line = number.line;
                mentionsSecret |= source.methodLines().contains(line);
            }
            boolean isSecret = source.fieldLines().contains(line)
                    ? isLiteral(each) && !isInProbe(each)
                    : source.isPrivate() && isLiteral(each) && !isMerelyArithmetic(each);
            if (isSecret || (each instanceof FieldInsnNode field && isPlainStatic(field) && flow.isPrivate(field.owner))) {
                secrets.add(each);
            }
        }
    }

    void analyse() {
        boolean isConcerned = flow.isFollowed(method.name + method.desc) || !secrets.isEmpty();
        for (AbstractInsnNode each : method.instructions) {
            isConcerned = isConcerned || mayBringTaint(each);
        }
        if (isConcerned) {
            try {
                analyzer().analyze(owner.name, method);
            } catch (AnalyzerException error) {
                throw new IllegalStateException(owner.name + "." + method.name + " cannot be analysed", error);
            }
        }
    }

    void addHooks() {
        InsnList code = method.instructions;
        for (AbstractInsnNode each : code.toArray()) {
            if (uses.containsKey(each)) {
                code.insertBefore(each, Hooks.call("use", uses.get(each).listed()));
            }
            if (each instanceof MethodInsnNode call && Calls.intercepted(call) != null) {
                code.insert(each, Hooks.call("intercepting", Calls.intercepted(call)));
            } else if (each instanceof MethodInsnNode call && passed.containsKey(call)) {
                String sites = passed.get(call).listed();
                code.insertBefore(each, isSetProperty(call) ? Hooks.call("setting", sites) : Hooks.call("pass", sites, call.owner));
            }
            if (secrets.contains(each)) {
                code.insertBefore(each, Hooks.call("privateLiteral", flow.site(each)));
            } else if (each instanceof MethodInsnNode call && Calls.isSource(call)) {
                code.insertBefore(each, Hooks.call("following", flow.site(each), call.name));
                code.insert(each, Hooks.call("followed"));
            } else if (each instanceof FieldInsnNode field && isLibraryValue(field)) {
                code.insert(each, Hooks.call("libraryField", flow.site(each), field.owner));
            }
        }
        // A candidate's own class may override a method of the project.
        if (method.name.equals("<init>") && !flow.isProject(owner.name)) {
            Stream.concat(Stream.of(owner.superName), owner.interfaces.stream())
                    .filter(flow::isProject)
                    .forEach(type -> code.insert(Hooks.call("intercepting", type)));
        }
        annotatedMocks().forEach(type -> code.insert(Hooks.call("intercepting", type.getInternalName())));
        // javac may have folded the constant into anything, or have left out a branch because of it.
        if (mentionsSecret) {
            int site = flow.site(new LdcInsnNode(0));
            code.insert(Hooks.call("use", String.valueOf(site)));
            code.insert(Hooks.call("privateLiteral", site));
        }
    }

    /** Mockito makes these with no call in the test: the parameters, and for a constructor the fields. */
    private List<Type> annotatedMocks() {
        List<Type> types = new ArrayList<>();
        if (method.name.equals("<init>")) {
            owner.fields.stream().filter(field -> isMock(field.visibleAnnotations)).forEach(field -> types.add(Type.getType(field.desc)));
        }
        List<AnnotationNode>[] parameters = method.visibleParameterAnnotations;
        if (parameters != null && method.instructions.size() > 0 && Stream.of(parameters).anyMatch(MethodFlow::isMock)) {
            types.add(Type.getType(Object.class));
        }
        return types;
    }

    private static boolean isMock(List<AnnotationNode> annotations) {
        return annotations != null && annotations.stream().anyMatch(each -> each.desc.matches(".*/(Mock|Spy)\\w*;"));
    }

    private static boolean isLiteral(AbstractInsnNode instruction) {
        if (instruction instanceof LdcInsnNode constant) {
            return constant.cst instanceof String || constant.cst instanceof Number;
        }
        return (ICONST_M1 <= instruction.getOpcode() && instruction.getOpcode() <= SIPUSH) || isConcatenation(instruction);
    }

    /** A number from -1 to 5, as in any loop, unless it is the whole value of a field or a result. */
    private static boolean isMerelyArithmetic(AbstractInsnNode literal) {
        int next = literal.getNext().getOpcode();
        boolean isValue = next == PUTSTATIC || next == PUTFIELD || (IRETURN <= next && next <= DRETURN);
        return literal.getOpcode() <= DCONST_1 && !isValue;
    }

    /** The literal parts of the text are among its arguments. */
    private static boolean isConcatenation(AbstractInsnNode instruction) {
        return instruction instanceof InvokeDynamicInsnNode call && call.name.equals("makeConcatWithConstants");
    }

    /** JaCoCo's `probes[number] = true`. */
    private static boolean isInProbe(AbstractInsnNode literal) {
        AbstractInsnNode number = literal.getNext().getOpcode() == BASTORE ? literal.getPrevious() : literal;
        AbstractInsnNode value = number.getNext();
        return number.getPrevious().getOpcode() == ALOAD && value.getOpcode() == ICONST_1 && value.getNext().getOpcode() == BASTORE;
    }

    /** Such as `SystemUtils.USER_NAME`, which was filled once, perhaps in an earlier trial. */
    private boolean isLibraryValue(FieldInsnNode field) {
        return isPlainStatic(field) && !flow.isProject(field.owner) && !field.owner.startsWith("java/");
    }

    /** It reads a static number, flag, text or path. javac's own begin with `$`. */
    private static boolean isPlainStatic(FieldInsnNode field) {
        return field.getOpcode() == GETSTATIC && !field.name.startsWith("$") && PLAIN_TYPE.matcher(field.desc).matches();
    }

    private static boolean isSetProperty(MethodInsnNode call) {
        return call.owner.equals("java/lang/System") && call.name.equals("setProperty");
    }

    private boolean mayBringTaint(AbstractInsnNode instruction) {
        if (instruction instanceof MethodInsnNode call) {
            return flow.isFollowed(call.name + call.desc) || Calls.isSource(call);
        } else if (instruction instanceof FieldInsnNode field) {
            return flow.isFollowed(field.name) || isLibraryValue(field);
        }
        return instruction instanceof InvokeDynamicInsnNode call && !handedOut(call).isClean();
    }

    /** What a method reference, or a record's `toString`, reads where no instruction of ours does. */
    private Taint handedOut(InvokeDynamicInsnNode call) {
        Taint all = Taint.clean(1);
        for (Object argument : call.bsmArgs) {
            if (argument instanceof Handle handle) {
                String slot = handle.getTag() <= H_PUTSTATIC
                        ? flow.field(handle.getOwner(), handle.getName())
                        : flow.result(handle.getOwner(), handle.getName(), handle.getDesc());
                all = all.and(flow.read(slot, 1));
            }
        }
        return all;
    }

    private Analyzer<Taint> analyzer() {
        return new Analyzer<>(this) {
            @Override
            protected Frame<Taint> newFrame(int locals, int stack) {
                return new Frame<>(locals, stack) {
                    /** A constructor returns nothing. The object is the copy that `new` left on the stack. */
                    @Override
                    public void execute(AbstractInsnNode instruction, Interpreter<Taint> interpreter) throws AnalyzerException {
                        built = null;
                        super.execute(instruction, interpreter);
                        if (built != null && getStackSize() > 0) {
                            push(pop().and(built));
                        }
                    }
                };
            }

            @Override
            protected Frame<Taint> newFrame(Frame<? extends Taint> frame) {
                return newFrame(frame.getLocals(), frame.getMaxStackSize()).init(frame);
            }
        };
    }

    private void use(AbstractInsnNode instruction, Taint value) {
        if (!value.isClean()) {
            uses.merge(instruction, value, Taint::and);
        }
    }

    private void store(AbstractInsnNode instruction, String slot, String member, Taint value) {
        if (!value.isClean() && !flow.store(slot, member, value)) {
            use(instruction, value);
        }
    }

    private Taint madeBy(AbstractInsnNode site, int size) {
        return new Taint(size, Set.of(flow.site(site)), false, Origin.OTHER);
    }

    @Override
    public Taint newValue(Type type) {
        return type == Type.VOID_TYPE ? null : Taint.clean(type == null ? 1 : type.getSize());
    }

    @Override
    public Taint newParameterValue(boolean isInstanceMethod, int local, Type type) {
        int number = -1;
        Type[] parameters = Type.getArgumentTypes(method.desc);
        for (int at = isInstanceMethod ? 1 : 0; at <= local; at += parameters[number].getSize()) {
            number++;
        }
        return flow.read(flow.parameter(owner.name, method.name, method.desc, number), type.getSize());
    }

    @Override
    public Taint newOperation(AbstractInsnNode instruction) {
        int size = SIZES.newOperation(instruction).getSize();
        if (secrets.contains(instruction)) {
            return instruction instanceof FieldInsnNode field
                    ? madeBy(field, size).and(flow.read(flow.field(field.owner, field.name), size)).withNull(true)
                    : madeBy(instruction, size);
        } else if (instruction.getOpcode() == NEW) {
            return Taint.clean(size).from(Origin.FRESH);
        } else if (!(instruction instanceof FieldInsnNode field)) {
            return Taint.clean(size);
        } else if (field.owner.equals("java/lang/System")) {
            return Taint.clean(size).from(Origin.CONSOLE);
        } else {
            return isLibraryValue(field) ? madeBy(field, size).withNull(true) : flow.read(flow.field(field.owner, field.name), size);
        }
    }

    @Override
    public Taint copyOperation(AbstractInsnNode instruction, Taint value) {
        return instruction.getOpcode() == ASTORE ? value.from(Origin.OTHER) : value;
    }

    @Override
    public Taint unaryOperation(AbstractInsnNode instruction, Taint value) {
        int opcode = instruction.getOpcode();
        int size = SIZES.unaryOperation(instruction, null).getSize();
        if ((INEG <= opcode && opcode <= I2S) || opcode == CHECKCAST || opcode == INSTANCEOF) {
            return Taint.clean(size).and(value);
        } else if (IRETURN <= opcode && opcode <= ARETURN) {
            store(instruction, flow.result(owner.name, method.name, method.desc), method.name + method.desc, value);
        } else if (instruction instanceof FieldInsnNode field && opcode == PUTSTATIC) {
            store(instruction, flow.field(field.owner, field.name), field.name, value);
        } else {
            use(instruction, value);
        }
        return instruction instanceof FieldInsnNode field ? flow.read(flow.field(field.owner, field.name), size) : Taint.clean(size);
    }

    @Override
    public Taint binaryOperation(AbstractInsnNode instruction, Taint left, Taint right) {
        int opcode = instruction.getOpcode();
        int size = SIZES.binaryOperation(instruction, null, null).getSize();
        Taint both = Taint.ofAll(size, List.of(left, right));
        if (opcode == IDIV || opcode == LDIV || opcode == IREM || opcode == LREM) {
            // It may be zero.
            use(instruction, right);
        }
        if (IADD <= opcode && opcode <= DCMPG) {
            return both;
        } else if (instruction instanceof FieldInsnNode field) {
            use(instruction, left);
            store(instruction, flow.field(field.owner, field.name), field.name, right);
        } else {
            use(instruction, both);
        }
        return Taint.clean(size);
    }

    @Override
    public Taint ternaryOperation(AbstractInsnNode instruction, Taint array, Taint index, Taint value) {
        use(instruction, Taint.ofAll(1, List.of(array, index, value)));
        return null;
    }

    @Override
    public Taint naryOperation(AbstractInsnNode instruction, List<? extends Taint> values) {
        int size = Math.max(1, SIZES.naryOperation(instruction, Collections.emptyList()).getSize());
        Taint all = Taint.ofAll(size, values);
        if (instruction instanceof MethodInsnNode call) {
            return called(call, values, all);
        } else if (isConcatenation(instruction)) {
            return secrets.contains(instruction) ? madeBy(instruction, size).and(all.withNull(false)) : all.withNull(false);
        }
        use(instruction, instruction instanceof InvokeDynamicInsnNode call ? all.and(handedOut(call)) : all);
        return Taint.clean(size);
    }

    private Taint called(MethodInsnNode call, List<? extends Taint> values, Taint all) {
        Taint receiver = call.getOpcode() == INVOKESTATIC ? null : values.get(0);
        Origin origin = receiver == null ? Origin.OTHER : receiver.origin();
        Taint result = Taint.clean(all.size());
        boolean isOutput = origin == Origin.CONSOLE || Calls.isDeadEnd(call);
        if (!all.isClean() && (isOutput || isSetProperty(call) || flow.isProject(call.owner))) {
            passed.merge(call, all, Taint::and);
        }
        if (Calls.isSource(call)) {
            // A property's new value is used when it is read, so putting the old one back is no use.
            use(call, isSetProperty(call) ? values.get(0) : all);
            result = madeBy(call, all.size()).withNull(Calls.mayGiveNull(call));
        } else if (Calls.isPure(call, all.mayBeNull())) {
            result = all.withNull(Calls.mayGiveNull(call));
        } else if (origin == Origin.FRESH && call.owner.equals("java/lang/StringBuilder") && call.name.equals("append")) {
            // How `+` is compiled for Java 8.
            return all.withNull(false).from(Origin.FRESH);
        } else if (!isOutput) {
            List<? extends Taint> arguments = values.subList(receiver == null ? 0 : 1, values.size());
            use(call, receiver == null ? result : receiver);
            for (int at = 0; at < arguments.size(); at++) {
                store(call, flow.parameter(call.owner, call.name, call.desc, at), call.name + call.desc, arguments.get(at));
            }
            result = flow.read(flow.result(call.owner, call.name, call.desc), all.size());
        }
        if (call.name.equals("<init>") && !result.isClean()) {
            if (origin == Origin.FRESH) {
                built = result;
            } else {
                // As `super(...)`, it fills an object that is known elsewhere.
                use(call, result);
            }
        }
        return result;
    }

    @Override
    public void returnOperation(AbstractInsnNode instruction, Taint value, Taint expected) {
        // `unaryOperation` has had it.
    }

    @Override
    public Taint merge(Taint old, Taint other) {
        return old.size() == other.size() ? old.and(other) : Taint.clean(1).and(old);
    }
}
