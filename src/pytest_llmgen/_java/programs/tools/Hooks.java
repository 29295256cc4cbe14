package llmgen;

import java.util.function.Consumer;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;

/** Adding calls of the runner's `Watch` to a class. */
final class Hooks {
    static final String WATCH = "llmgen/Watch";

    private Hooks() {}

    static ClassNode read(byte[] bytes) {
        ClassNode type = new ClassNode();
        new ClassReader(ClassFiles.readable(bytes)).accept(type, 0);
        return type;
    }

    /** With the version of the `original` that it was read from. */
    static byte[] write(ClassNode type, byte[] original) {
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        type.accept(writer);
        return ClassFiles.changed(original, unused -> writer.toByteArray());
    }

    static byte[] changed(byte[] bytes, Consumer<ClassNode> change) {
        ClassNode type = read(bytes);
        change.accept(type);
        return write(type, bytes);
    }

    /** The arguments are texts and numbers. It leaves the stack as it was, so that no frame changes. */
    static InsnList call(String method, Object... arguments) {
        InsnList code = new InsnList();
        StringBuilder parameters = new StringBuilder();
        for (Object argument : arguments) {
            code.add(new LdcInsnNode(argument));
            parameters.append(argument instanceof Integer ? "I" : "Ljava/lang/String;");
        }
        code.add(new MethodInsnNode(Opcodes.INVOKESTATIC, WATCH, method, "(" + parameters + ")V", false));
        return code;
    }
}
