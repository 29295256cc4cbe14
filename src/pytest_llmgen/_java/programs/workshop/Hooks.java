package llmgen;

import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Rewrites a class so that a trial can shift its clock, and see it assign to static fields. */
final class Hooks extends MethodVisitor {
    static final String WATCH = "llmgen/Watch";
    private static final String CLOCK = "Ljava/time/Clock;";

    private final boolean watchesStatics;

    private Hooks(MethodVisitor next, boolean watchesStatics) {
        super(Opcodes.ASM9, next);
        this.watchesStatics = watchesStatics;
    }

    static byte[] add(byte[] bytes, boolean watchesStatics) {
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        ClassVisitor visitor = new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public MethodVisitor visitMethod(int access, String name, String type, String generic, String[] thrown) {
                MethodVisitor next = super.visitMethod(access, name, type, generic, thrown);
                return new Hooks(next, watchesStatics && !name.equals("<clinit>"));
            }
        };
        new ClassReader(bytes).accept(visitor, 0);
        return writer.toByteArray();
    }

    @Override
    public void visitFieldInsn(int opcode, String owner, String name, String type) {
        if (opcode == Opcodes.PUTSTATIC && watchesStatics && !name.startsWith("$")) {
            super.visitLdcInsn(owner.replace('/', '.') + "." + name);
            watch("assigning", "(Ljava/lang/String;)V");
        }
        super.visitFieldInsn(opcode, owner, name, type);
    }

    @Override
    public void visitMethodInsn(int opcode, String owner, String name, String type, boolean isInterface) {
        String call = owner + "." + name + type.substring(0, type.indexOf(')') + 1);
        if (owner.startsWith("java/time/") && name.equals("now") && !type.contains(CLOCK)) {
            watch("clock", type.substring(0, type.indexOf(')') + 1) + CLOCK);
            super.visitMethodInsn(opcode, owner, name, "(" + CLOCK + type.substring(type.indexOf(')')), false);
        } else if (call.equals("java/util/Date.<init>()")) {
            visitMethodInsn(Opcodes.INVOKESTATIC, "java/lang/System", "currentTimeMillis", "()J", false);
            super.visitMethodInsn(opcode, owner, name, "(J)V", false);
        } else {
            super.visitMethodInsn(opcode, owner, name, type, isInterface);
            if (call.equals("java/lang/System.currentTimeMillis()")
                    || call.startsWith("java/time/Clock.system")
                    || call.startsWith("java/util/Calendar.getInstance(")) {
                String result = type.substring(type.indexOf(')') + 1);
                watch("shifted", "(" + result + ")" + result);
            }
        }
    }

    private void watch(String method, String type) {
        super.visitMethodInsn(Opcodes.INVOKESTATIC, WATCH, method, type, false);
    }
}
