package llmgen;

import java.util.function.Predicate;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.MethodNode;

/** Rewrites a class so that a trial sees it assign to static fields. */
final class Statics {
    private Statics() {}

    static void watch(ClassNode type, Predicate<String> isWatchedOwner) {
        for (MethodNode method : type.methods) {
            for (AbstractInsnNode instruction : method.instructions.toArray()) {
                if (instruction instanceof FieldInsnNode field
                        && field.getOpcode() == Opcodes.PUTSTATIC
                        && isWatchedOwner.test(field.owner)
                        && !method.name.equals("<clinit>")
                        && !field.name.startsWith("$")) {
                    String name = field.owner.replace('/', '.') + "." + field.name;
                    method.instructions.insertBefore(field, Hooks.call(isLazy(method, field) ? "filling" : "assigning", name));
                }
            }
        }
    }

    /** A flag or a state gets a constant, in a getter or a private method that takes nothing from its caller. */
    private static boolean isLazy(MethodNode method, FieldInsnNode field) {
        int value = field.getPrevious().getOpcode();
        boolean isConstant = Opcodes.ICONST_M1 <= value && value <= Opcodes.LDC;
        boolean isHidden = (method.access & Opcodes.ACC_PRIVATE) != 0 || !method.desc.endsWith(")V");
        return isConstant && isHidden && method.desc.startsWith("()") && (method.access & Opcodes.ACC_STATIC) != 0;
    }
}
