package llmgen;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jacoco.core.analysis.Analyzer;
import org.jacoco.core.analysis.CoverageBuilder;
import org.jacoco.core.analysis.IClassCoverage;
import org.jacoco.core.analysis.ICounter;
import org.jacoco.core.analysis.IMethodCoverage;
import org.jacoco.core.analysis.ISourceFileCoverage;
import org.jacoco.core.data.ExecutionData;
import org.jacoco.core.data.ExecutionDataStore;
import org.jacoco.core.instr.Instrumenter;
import org.jacoco.core.internal.flow.ClassProbesAdapter;
import org.jacoco.core.internal.flow.ClassProbesVisitor;
import org.jacoco.core.internal.flow.MethodProbesVisitor;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.ClassNode;

/**
 * JaCoCo. It counts a line's branches without naming them, so two tests' counts cannot be added up. Its probes
 * can: they are the goals, and this class says which lines each of them stands for.
 */
final class Coverage {
    private record Measured(long id, byte[] bytes, int probes) {}

    private final Map<String, Measured> classes = new TreeMap<>();
    private final Flow flow;
    private long lastId;
    private int lastProbes;

    Coverage(Flow flow) {
        this.flow = flow;
    }

    /**
     * Copies the classes of all `folders` to `out`, with their hooks, and with probes in those of the given source
     * files (`com/acme/Cart.java`). Of two classes with one name, the later one counts.
     */
    Map<String, Object> instrument(List<String> folders, Path out, List<String> sourceFiles) throws IOException {
        Set<String> wanted = Set.copyOf(sourceFiles);
        Set<String> packages = Set.copyOf(sourceFiles.stream().map(Coverage::packageOf).toList());
        Instrumenter instrumenter = new Instrumenter(this::emitAccess);
        Map<String, Object> result = new HashMap<>();
        Map<String, byte[]> originals = classFiles(folders);
        Map<String, ClassNode> copies = new TreeMap<>();
        for (String name : originals.keySet()) {
            byte[] bytes = originals.get(name);
            byte[] original = packages.contains(packageOf(name)) ? unsealed(ClassFiles.readable(bytes)) : null;
            IClassCoverage empty = original == null ? null : analyze(original, new ExecutionDataStore());
            if (empty != null && wanted.contains(sourceOf(empty.getPackageName(), empty.getSourceFileName()))) {
                lastProbes = 0;
                bytes = instrumenter.instrument(original, empty.getName());
                Measured measured = new Measured(lastId, original, lastProbes);
                classes.put(empty.getName(), measured);
                result.put(empty.getName(), Map.of(
                        "source", sourceOf(empty.getPackageName(), empty.getSourceFileName()),
                        "probes", probesOf(empty.getName(), measured)));
            }
            copies.put(name, Hooks.read(bytes));
        }
        flow.follow(copies.values());
        try (OutputStream fields = Files.newOutputStream(Files.createDirectories(out).resolve("llmgen-fields"))) {
            flow.fields().store(fields, null);
        }
        for (String name : copies.keySet()) {
            Statics.watch(copies.get(name), owner -> true);
            Mutations.countTurns(copies.get(name));
            Files.createDirectories(out.resolve(name).getParent());
            Files.write(out.resolve(name), Hooks.write(copies.get(name), originals.get(name)));
        }
        return result;
    }

    /** By their paths within the folders. */
    private static Map<String, byte[]> classFiles(List<String> folders) throws IOException {
        Map<String, byte[]> found = new TreeMap<>();
        for (Path folder : folders.stream().map(Path::of).filter(Files::isDirectory).toList()) {
            try (Stream<Path> walk = Files.walk(folder)) {
                for (Path path : walk.filter(each -> each.toString().endsWith(".class")).toList()) {
                    found.put(folder.relativize(path).toString().replace(File.separatorChar, '/'), Files.readAllBytes(path));
                }
            }
        }
        return found;
    }

    /** Lines plus branches, covered and in all, by source file. A hit is `class#probe`. */
    Map<String, Object> measure(List<String> hits) throws IOException {
        ExecutionDataStore store = new ExecutionDataStore();
        for (String hit : hits) {
            String[] parts = hit.split("#");
            Measured measured = classes.get(parts[0]);
            store.get(measured.id(), parts[0], measured.probes()).getProbes()[Integer.parseInt(parts[1])] = true;
        }
        CoverageBuilder builder = new CoverageBuilder();
        for (Map.Entry<String, Measured> each : classes.entrySet()) {
            new Analyzer(store, builder).analyzeClass(each.getValue().bytes(), each.getKey());
        }
        Map<String, Object> result = new HashMap<>();
        for (ISourceFileCoverage file : builder.getSourceFiles()) {
            ICounter lines = file.getLineCounter();
            ICounter branches = file.getBranchCounter();
            result.put(sourceOf(file.getPackageName(), file.getName()), List.of(
                    lines.getCoveredCount() + branches.getCoveredCount(),
                    lines.getTotalCount() + branches.getTotalCount()));
        }
        return result;
    }

    private static String packageOf(String path) {
        return path.substring(0, path.lastIndexOf('/') + 1);
    }

    /** JaCoCo before 0.8.7, as in Debian 12, cannot read a list of permitted subclasses. */
    private static byte[] unsealed(byte[] bytes) {
        ClassWriter writer = new ClassWriter(0);
        ClassVisitor visitor = new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public void visitPermittedSubclass(String name) {}
        };
        new ClassReader(bytes).accept(visitor, 0);
        return writer.toByteArray();
    }

    private int emitAccess(long id, String name, int probes, MethodVisitor code) {
        lastId = id;
        lastProbes = probes;
        code.visitLdcInsn(name);
        code.visitLdcInsn(probes);
        code.visitMethodInsn(Opcodes.INVOKESTATIC, Hooks.WATCH, "probes", "(Ljava/lang/String;I)[Z", false);
        return 2;
    }

    /** Methods are independent, so round n sets the nth probe of each and sees which lines and branches light up. */
    private static List<Object> probesOf(String name, Measured measured) throws IOException {
        Map<String, List<Integer>> byMethod = probesByMethod(measured.bytes());
        List<Object> result = new ArrayList<>();
        int rounds = byMethod.values().stream().mapToInt(List::size).max().orElse(0);
        for (int round = 0; round < rounds && measured.probes() > 0; round++) {
            ExecutionData data = new ExecutionData(measured.id(), name, measured.probes());
            for (List<Integer> probes : byMethod.values()) {
                if (round < probes.size()) {
                    data.getProbes()[probes.get(round)] = true;
                }
            }
            ExecutionDataStore store = new ExecutionDataStore();
            store.put(data);
            for (IMethodCoverage method : analyze(measured.bytes(), store).getMethods()) {
                List<Integer> lines = IntStream.rangeClosed(method.getFirstLine(), method.getLastLine())
                        .filter(line -> line > 0 && method.getLine(line).getInstructionCounter().getCoveredCount() > 0)
                        .boxed()
                        .toList();
                if (!lines.isEmpty()) {
                    int probe = byMethod.get(method.getName() + method.getDesc()).get(round);
                    result.add(List.of(probe, method.getName(), lines, method.getBranchCounter().getCoveredCount() > 0));
                }
            }
        }
        return result;
    }

    private static Map<String, List<Integer>> probesByMethod(byte[] bytes) {
        Map<String, List<Integer>> byMethod = new HashMap<>();
        List<List<Integer>> inOrder = new ArrayList<>();
        ClassProbesVisitor methods = new ClassProbesVisitor() {
            @Override
            public MethodProbesVisitor visitMethod(int access, String name, String type, String generic, String[] thrown) {
                inOrder.add(byMethod.computeIfAbsent(name + type, key -> new ArrayList<>()));
                return null;
            }

            @Override
            public void visitTotalProbeCount(int count) {}
        };
        ClassProbesAdapter numbering = new ClassProbesAdapter(methods, false) {
            @Override
            public int nextId() {
                int id = super.nextId();
                inOrder.get(inOrder.size() - 1).add(id);
                return id;
            }
        };
        new ClassReader(bytes).accept(numbering, 0);
        return byMethod;
    }

    private static IClassCoverage analyze(byte[] bytes, ExecutionDataStore store) throws IOException {
        List<IClassCoverage> found = new ArrayList<>();
        new Analyzer(store, found::add).analyzeClass(bytes, "a class of the project");
        return found.isEmpty() ? null : found.get(0);
    }

    private static String sourceOf(String packageName, String file) {
        return packageName.isEmpty() ? String.valueOf(file) : packageName + "/" + file;
    }
}
