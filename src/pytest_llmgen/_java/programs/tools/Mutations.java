package llmgen;

import static org.objectweb.asm.Opcodes.*;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.LineNumberNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * Small mistakes, each made by replacing one instruction.
 *
 * <p>They are made in the instrumented classes, so that a mutant is watched as closely as the original. Each
 * replacement takes from the stack and leaves on it what the instruction did, so that no frame changes.
 */
final class Mutations {
    /** A coarse one is no likely mistake. It only lets a loose check, such as a bound, show that it can fail. */
    private record Change(String description, boolean isCoarse, List<AbstractInsnNode> replacement) {
        Change(String description, AbstractInsnNode... replacement) {
            this(description, false, List.of(replacement));
        }
    }

    private record Mutation(MethodNode method, int line, AbstractInsnNode instruction, Change change) {}

    /** In the order of the opcodes from IADD on, which come in fours: for int, long, float and double. */
    private static final List<String> OPERATORS = List.of("+", "-", "*", "/", "%");

    private static final int[] OTHER_OPERATOR = {1, 0, 3, 2, 2};
    private static final Map<Integer, Integer> OTHER_BOUNDARY = Map.of(
            IFLT, IFLE, IFLE, IFLT, IFGT, IFGE, IFGE, IFGT,
            IF_ICMPLT, IF_ICMPLE, IF_ICMPLE, IF_ICMPLT, IF_ICMPGT, IF_ICMPGE, IF_ICMPGE, IF_ICMPGT);
    /** Our hooks, javac's own calls, and output that no test should check. */
    private static final Pattern IDLE_CALL =
            Pattern.compile("llmgen/.*|.*\\.(<init>|addSuppressed|printStackTrace)|.*(Logger|/Log|/PrintStream)\\..*");

    private Mutations() {}

    /** Of each: the method's name, the line, what it does, and whether it is coarse. Its place in this list is its number. */
    static List<Object> list(Path file) throws IOException {
        List<Object> listed = new ArrayList<>();
        for (Mutation each : find(Hooks.read(Files.readAllBytes(file)))) {
            listed.add(List.of(each.method().name, each.line(), each.change().description(), each.change().isCoarse()));
        }
        return listed;
    }

    static boolean write(Path file, int number, Path out) throws IOException {
        Files.createDirectories(out.getParent());
        Files.write(out, Hooks.changed(Files.readAllBytes(file), type -> {
            Mutation chosen = find(type).get(number);
            InsnList replacement = new InsnList();
            chosen.change().replacement().forEach(replacement::add);
            chosen.method().instructions.insert(chosen.instruction(), replacement);
            chosen.method().instructions.remove(chosen.instruction());
        }));
        return true;
    }

    /** Many mutants never leave a loop. Counting its turns ends them at once, and without losing the JVM. */
    static void countTurns(ClassNode type) {
        for (MethodNode method : type.methods) {
            InsnList code = method.instructions;
            List<AbstractInsnNode> backwards = new ArrayList<>();
            for (AbstractInsnNode each : code) {
                if (each instanceof JumpInsnNode jump && code.indexOf(jump.label) < code.indexOf(jump)) {
                    backwards.add(jump);
                }
            }
            backwards.forEach(jump -> code.insertBefore(jump, Hooks.call("turn")));
        }
    }

    private static List<Mutation> find(ClassNode type) {
        List<Mutation> found = new ArrayList<>();
        for (MethodNode method : type.methods) {
            boolean isWritten = (method.access & ACC_SYNTHETIC) == 0 || method.name.startsWith("lambda$");
            if (!isWritten || method.name.equals("<clinit>")) {
                continue;
            }
            int line = 0;
            for (AbstractInsnNode each : method.instructions) {
                if (each instanceof LineNumberNode number) {
                    line = number.line;
                }
                for (Change change : changes(method, each)) {
                    found.add(new Mutation(method, line, each, change));
                }
            }
        }
        return found;
    }

    private static List<Change> changes(MethodNode method, AbstractInsnNode instruction) {
        int opcode = instruction.getOpcode();
        if (instruction instanceof JumpInsnNode jump && opcode != GOTO && opcode != JSR) {
            return conditions(jump);
        } else if (IADD <= opcode && opcode <= DREM) {
            int operator = (opcode - IADD) / 4;
            int other = OTHER_OPERATOR[operator];
            String description = OPERATORS.get(operator) + " becomes " + OPERATORS.get(other);
            return List.of(new Change(description, new InsnNode(opcode + 4 * (other - operator))));
        } else if (IRETURN <= opcode && opcode <= ARETURN) {
            return results(Type.getReturnType(method.desc), instruction);
        } else if (instruction instanceof FieldInsnNode field && opcode == PUTFIELD && !field.name.contains("$")) {
            return List.of(new Change(field.name + " is not assigned", pop(Type.getType(field.desc)), new InsnNode(POP)));
        } else if (instruction instanceof MethodInsnNode call && isForItsEffect(call)) {
            return List.of(new Change(call.name + "() is not called", false, insteadOf(call)));
        }
        return List.of();
    }

    /** javac and JaCoCo both turn conditions round, so the bytecode does not say which operator was written. */
    private static List<Change> conditions(JumpInsnNode jump) {
        if (jump.getPrevious() instanceof FieldInsnNode field && field.name.equals("$assertionsDisabled")) {
            return List.of();
        }
        int opcode = jump.getOpcode();
        // Opposites are neighbours. The pairs from IFEQ on begin at an odd number, and IFNULL at an even one.
        int opposite = opcode >= IFNULL ? opcode ^ 1 : ((opcode + 1) ^ 1) - 1;
        Change negated = new Change("a condition is negated", new JumpInsnNode(opposite, jump.label));
        if (!OTHER_BOUNDARY.containsKey(opcode)) {
            return List.of(negated);
        }
        JumpInsnNode moved = new JumpInsnNode(OTHER_BOUNDARY.get(opcode), jump.label);
        return List.of(negated, new Change("a comparison goes the other way for equal values", moved));
    }

    private static List<Change> results(Type type, AbstractInsnNode instruction) {
        InsnNode end = new InsnNode(instruction.getOpcode());
        if (type.equals(Type.BOOLEAN_TYPE)) {
            return List.of(new Change("the result is negated", new InsnNode(ICONST_1), new InsnNode(IXOR), end));
        } else if (instruction.getOpcode() != ARETURN) {
            int kind = instruction.getOpcode() - IRETURN;
            InsnNode one = new InsnNode(new int[] {ICONST_1, LCONST_1, FCONST_1, DCONST_1}[kind]);
            return List.of(
                    new Change("the result is 1 more", one, new InsnNode(type.getOpcode(IADD)), end),
                    returning(type, List.of(Integer.MAX_VALUE, Long.MAX_VALUE, Float.MAX_VALUE, Double.MAX_VALUE).get(kind)),
                    returning(type, List.of(Integer.MIN_VALUE, Long.MIN_VALUE, -Float.MAX_VALUE, -Double.MAX_VALUE).get(kind)));
        } else if (type.equals(Type.getType(String.class))) {
            Change longer = new Change(
                    "the result has \"x\" appended",
                    new MethodInsnNode(INVOKESTATIC, "java/lang/String", "valueOf", "(Ljava/lang/Object;)Ljava/lang/String;"),
                    new LdcInsnNode("x"),
                    new MethodInsnNode(INVOKEVIRTUAL, "java/lang/String", "concat", "(Ljava/lang/String;)Ljava/lang/String;"),
                    end);
            return List.of(longer, returning(type, ""));
        } else if (returnsNull(instruction)) {
            return List.of();
        }
        return List.of(new Change("the result is null", new InsnNode(POP), new InsnNode(ACONST_NULL), end));
    }

    private static Change returning(Type type, Object value) {
        return new Change("", true, List.of(pop(type), new LdcInsnNode(value), new InsnNode(type.getOpcode(IRETURN))));
    }

    private static boolean returnsNull(AbstractInsnNode instruction) {
        AbstractInsnNode value = instruction.getPrevious();
        // JaCoCo's `probes[number] = true` takes four instructions.
        for (int skipped = value.getOpcode() == BASTORE ? 0 : 4; skipped < 4 && value != null; skipped++) {
            value = value.getPrevious();
        }
        return value != null && value.getOpcode() == ACONST_NULL;
    }

    /** It returns nothing, or its result is thrown away. */
    private static boolean isForItsEffect(MethodInsnNode call) {
        int next = call.getNext().getOpcode();
        boolean isUnused = call.desc.endsWith(")V") || next == POP || next == POP2;
        return isUnused && !IDLE_CALL.matcher(call.owner + "." + call.name).matches();
    }

    private static List<AbstractInsnNode> insteadOf(MethodInsnNode call) {
        List<AbstractInsnNode> code = new ArrayList<>();
        for (Type argument : Type.getArgumentTypes(call.desc)) {
            code.add(0, pop(argument));
        }
        code.add(new InsnNode(call.getOpcode() == INVOKESTATIC ? NOP : POP));
        // Something for the next instruction to throw away.
        code.add(new InsnNode(new int[] {NOP, ICONST_0, LCONST_0}[Type.getReturnType(call.desc).getSize()]));
        return code;
    }

    private static InsnNode pop(Type type) {
        return new InsnNode(type.getSize() == 2 ? POP2 : POP);
    }
}
