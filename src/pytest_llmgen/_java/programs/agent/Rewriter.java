package llmgen;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import llmgen.Patches.Patch;
import llmgen.gate.Gate;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Handle;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/** Applies the patches to the JDK's classes, and sends calls of native methods such as the clock to the gate. */
public final class Rewriter implements ClassFileTransformer {
    private static final String GATE = "llmgen/gate/Gate";
    private static final String OBJECT = "Ljava/lang/Object;";
    private static final List<String> NATIVES =
            List.of("currentTimeMillis", "nanoTime", "availableProcessors", "maxMemory", "totalMemory", "freeMemory");
    /** The rest of the JDK reads the clock for its own time-outs. */
    private static final String TELLS_THE_TIME =
            "java/util/(Date|\\w*Calendar)|java/time/Clock.*|sun/util/locale/provider/CalendarProviderImpl";
    /** Methods whose result the gate may replace, and its method that does so. */
    private static final Map<String, String> ANSWERED =
            Map.of("java/nio/charset/Charset.defaultCharset", "charset", "java/lang/System.lineSeparator", "lineSeparator");

    private final Pattern tellsTheTime = Pattern.compile(TELLS_THE_TIME);
    private final Pattern ofTheJdk = Pattern.compile(
            Patches.ALL.stream().map(Patch::owners).distinct().collect(Collectors.joining("|"))
                    + "|java/nio/charset/Charset|java/util/ImmutableCollections\\$(Set|Map).*|" + TELLS_THE_TIME);
    private final Set<Patch> applied = ConcurrentHashMap.newKeySet();

    private Rewriter() {}

    /** Fails where this JDK lacks a method that must be patched, since a trial would then be unconfined. */
    public static void install(Instrumentation instrumentation) throws Exception {
        Rewriter rewriter = new Rewriter();
        for (Patch patch : Patches.ALL) {
            if (patch.isRequired()) {
                Class.forName(patch.owners().replace('/', '.'), false, null);
            }
        }
        // Whatever rewriting needs is loaded now, and not in the middle of loading another class.
        rewriter.rewritten("java/io/File", Object.class.getResourceAsStream("/java/io/File.class").readAllBytes());
        instrumentation.addTransformer(rewriter, true);
        rewriter.rewriteLoaded(instrumentation);
        for (Patch patch : Patches.ALL) {
            if (patch.isRequired() && !rewriter.applied.contains(patch)) {
                throw new IllegalStateException("this JDK has no " + patch.methods() + " in " + patch.owners());
            }
        }
    }

    private void rewriteLoaded(Instrumentation instrumentation) throws UnmodifiableClassException {
        List<Class<?>> loaded = new ArrayList<>();
        for (Class<?> type : instrumentation.getAllLoadedClasses()) {
            if (instrumentation.isModifiableClass(type) && ofTheJdk.matcher(type.getName().replace('.', '/')).matches()) {
                loaded.add(type);
            }
        }
        instrumentation.retransformClasses(loaded.toArray(new Class<?>[0]));
    }

    @Override
    public byte[] transform(Module module, ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (name == null || name.startsWith("llmgen/") || loader == Rewriter.class.getClassLoader()) {
            return null;
        }
        try {
            boolean isWanted = module.isNamed() ? ofTheJdk.matcher(name).matches() : mentionsNative(bytes);
            return isWanted ? rewritten(name, bytes) : null;
        } catch (RuntimeException | LinkageError error) {
            Gate.failure = name + " cannot be rewritten: " + error;
            return null;
        }
    }

    private static boolean mentionsNative(byte[] bytes) {
        String text = new String(bytes, ISO_8859_1);
        for (String name : NATIVES) {
            if (text.contains(name)) {
                return true;
            }
        }
        return false;
    }

    private byte[] rewritten(String owner, byte[] original) {
        List<Patch> patches = Patches.ALL.stream().filter(patch -> owner.matches(patch.owners())).toList();
        boolean redirects = !ofTheJdk.matcher(owner).matches() || tellsTheTime.matcher(owner).matches();
        return ClassFiles.changed(original, bytes -> {
            ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
            ClassVisitor visitor = new ClassVisitor(Opcodes.ASM9, writer) {
                @Override
                public MethodVisitor visitMethod(int access, String name, String type, String generic, String[] thrown) {
                    MethodVisitor next = super.visitMethod(access, name, type, generic, thrown);
                    List<Patch> own = patches.stream().filter(each -> each.methods().matcher(name + type).lookingAt()).toList();
                    next = new Telling(next, own, access, type, ANSWERED.get(owner + "." + name));
                    return redirects ? new Redirecting(next) : next;
                }
            };
            new ClassReader(bytes).accept(visitor, 0);
            return writer.toByteArray();
        });
    }

    private final class Telling extends MethodVisitor {
        private final List<Patch> patches;
        private final int access;
        private final String type;
        private final String answer;

        Telling(MethodVisitor next, List<Patch> patches, int access, String type, String answer) {
            super(Opcodes.ASM9, next);
            this.patches = patches;
            this.access = access;
            this.type = type;
            this.answer = answer;
        }

        @Override
        public void visitCode() {
            super.visitCode();
            tell(false);
        }

        @Override
        public void visitInsn(int opcode) {
            if (opcode == Opcodes.RETURN || opcode == Opcodes.ARETURN) {
                tell(true);
                if (answer != null) {
                    gate(answer, "(" + OBJECT + ")" + OBJECT);
                    super.visitTypeInsn(Opcodes.CHECKCAST, Type.getReturnType(type).getInternalName());
                }
            }
            super.visitInsn(opcode);
        }

        @Override
        public void visitFieldInsn(int opcode, String owner, String name, String fieldType) {
            super.visitFieldInsn(opcode, owner, name, fieldType);
            if (opcode == Opcodes.GETSTATIC && owner.equals("java/util/ImmutableCollections") && name.equals("REVERSE")) {
                gate("direction", "(Z)Z");
            }
        }

        private void tell(boolean atEnd) {
            for (Patch patch : patches) {
                if (atEnd != (patch.first() instanceof Integer number && number < 0)) {
                    continue;
                }
                if (Patches.RESULT.equals(patch.first())) {
                    super.visitInsn(Opcodes.DUP);
                } else {
                    push(patch.first());
                }
                super.visitLdcInsn(patch.event());
                super.visitInsn(Opcodes.SWAP);
                push(patch.second());
                gate("tell", "(Ljava/lang/String;" + OBJECT + OBJECT + ")V");
                applied.add(patch);
            }
        }

        /** Every parameter up to one that is an operand is a reference, so each takes one slot. */
        private void push(Object operand) {
            if (operand instanceof Integer number) {
                boolean isStatic = (access & Opcodes.ACC_STATIC) != 0;
                super.visitVarInsn(Opcodes.ALOAD, Patches.BUILT.equals(number) ? 0 : number - (isStatic ? 1 : 0));
            } else if (operand == null) {
                super.visitInsn(Opcodes.ACONST_NULL);
            } else {
                super.visitLdcInsn(operand);
            }
        }

        private void gate(String method, String descriptor) {
            super.visitMethodInsn(Opcodes.INVOKESTATIC, GATE, method, descriptor, false);
        }
    }

    private static final class Redirecting extends MethodVisitor {
        Redirecting(MethodVisitor next) {
            super(Opcodes.ASM9, next);
        }

        @Override
        public void visitMethodInsn(int opcode, String owner, String name, String type, boolean isInterface) {
            if (isNative(owner, name)) {
                super.visitMethodInsn(Opcodes.INVOKESTATIC, GATE, name, asStatic(owner, type), false);
                return;
            }
            super.visitMethodInsn(opcode, owner, name, type, isInterface);
            if (name.equals("getNanoTimeAdjustment")) {
                super.visitMethodInsn(Opcodes.INVOKESTATIC, GATE, "nanoAdjustment", "(J)J", false);
            }
        }

        /** Such as `System::nanoTime`. */
        @Override
        public void visitInvokeDynamicInsn(String name, String type, Handle bootstrap, Object... arguments) {
            Object[] changed = arguments.clone();
            for (int at = 0; at < changed.length; at++) {
                if (changed[at] instanceof Handle method && isNative(method.getOwner(), method.getName())) {
                    String descriptor = asStatic(method.getOwner(), method.getDesc());
                    changed[at] = new Handle(Opcodes.H_INVOKESTATIC, GATE, method.getName(), descriptor, false);
                }
            }
            super.visitInvokeDynamicInsn(name, type, bootstrap, changed);
        }

        private static boolean isNative(String owner, String name) {
            return (owner.equals("java/lang/System") || owner.equals("java/lang/Runtime")) && NATIVES.contains(name);
        }

        private static String asStatic(String owner, String type) {
            return owner.equals("java/lang/Runtime") ? type.replace("(", "(Ljava/lang/Runtime;") : type;
        }
    }
}
