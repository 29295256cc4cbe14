package llmgen;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.MemberSelectTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePath;
import com.sun.source.util.TreePathScanner;
import com.sun.source.util.Trees;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import javax.lang.model.element.Element;
import javax.lang.model.element.ElementKind;
import javax.lang.model.element.TypeElement;
import javax.lang.model.element.VariableElement;
import javax.tools.DiagnosticCollector;
import org.objectweb.asm.tree.ClassNode;

/**
 * What comes from source files that git ignores. javac copies a constant into the code that names it, and the
 * bytecode does not say where it came from, so that is found in the source.
 */
final class IgnoredSources {
    /** Of one file: whether git ignores it, and the lines of its methods and fields that name a secret constant. */
    record Source(boolean isPrivate, Set<Integer> methodLines, Set<Integer> fieldLines) {
        Source(boolean isPrivate) {
            this(isPrivate, new HashSet<>(), new HashSet<>());
        }
    }

    private record Mention(VariableElement constant, TreePath path) {}

    /** By package and name, as in `com/acme/Cart.java`. */
    private final Map<String, Source> sources = new HashMap<>();
    private final Set<String> types = new HashSet<>();
    /** Constants of other files that are calculated from secret ones. */
    private final Set<String> derived = new HashSet<>();

    /** `paths` are all the project's source files, `privatePaths` among them. */
    boolean find(Compiler compiler, List<String> paths, List<String> privatePaths) throws IOException {
        JavacTask task = compiler.task(
                Compiler.read(paths), List.of(), new DiagnosticCollector<>(), "-proc:none", "-XDshould-stop.ifError=FLOW");
        Iterable<? extends CompilationUnitTree> units = task.parse();
        task.analyze();
        Trees trees = Trees.instance(task);
        List<Mention> mentions = new ArrayList<>();
        for (CompilationUnitTree unit : units) {
            boolean isPrivate = privatePaths.contains(Path.of(unit.getSourceFile().toUri()).toString());
            if (isPrivate) {
                sources.put(nameOf(unit), new Source(true));
                String prefix = unit.getPackageName() == null ? "" : unit.getPackageName() + ".";
                for (Tree declaration : unit.getTypeDecls()) {
                    if (declaration instanceof ClassTree type) {
                        types.add(prefix + type.getSimpleName());
                    }
                }
            }
            mentions.addAll(mentionsIn(unit, trees));
        }
        for (int known = -1; known < derived.size(); ) {
            known = derived.size();
            mentions.stream().filter(mention -> isSecret(mention.constant())).forEach(mention -> mark(mention.path(), trees));
        }
        return true;
    }

    Source in(ClassNode type) {
        String name = type.name.substring(0, type.name.lastIndexOf('/') + 1) + type.sourceFile;
        // Without debugging information a class does not name its file.
        boolean isPrivate = types.contains(type.name.replace('/', '.').replaceFirst("\\$.*", ""));
        return sources.getOrDefault(name, new Source(isPrivate));
    }

    /** Whether it is declared in a file that git ignores. */
    boolean hides(Element element) {
        for (Element each = element; each != null; each = each.getEnclosingElement()) {
            if (each instanceof TypeElement type && types.contains(type.getQualifiedName().toString())) {
                return true;
            }
        }
        return false;
    }

    boolean isSecret(VariableElement constant) {
        return hides(constant) || derived.contains(nameOf(constant));
    }

    boolean isSecret(ClassNode type, String constant) {
        return in(type).isPrivate() || derived.contains(type.name.replaceAll("[/$]", ".") + "." + constant);
    }

    /** In the form of the compiler's errors, for a candidate. */
    List<Object> errorsIn(CompilationUnitTree unit, Trees trees) {
        List<Object> errors = new ArrayList<>();
        for (Mention mention : mentionsIn(unit, trees)) {
            if (isSecret(mention.constant())) {
                long start = trees.getSourcePositions().getStartPosition(unit, mention.path().getLeaf());
                errors.add(List.of("", unit.getLineMap().getLineNumber(start), "its value is from a file that git ignores"));
            }
        }
        return errors;
    }

    private void mark(TreePath mention, Trees trees) {
        TreePath member = mention;
        while (member.getParentPath() != null && !(member.getParentPath().getLeaf() instanceof ClassTree)) {
            member = member.getParentPath();
        }
        if (member.getParentPath() == null) {
            return;
        }
        CompilationUnitTree unit = member.getCompilationUnit();
        long start = trees.getSourcePositions().getStartPosition(unit, member.getLeaf());
        long end = Math.max(start, trees.getSourcePositions().getEndPosition(unit, member.getLeaf()) - 1);
        Source source = sources.computeIfAbsent(nameOf(unit), name -> new Source(false));
        Set<Integer> lines = member.getLeaf() instanceof VariableTree ? source.fieldLines() : source.methodLines();
        IntStream.rangeClosed((int) unit.getLineMap().getLineNumber(start), (int) unit.getLineMap().getLineNumber(end))
                .forEach(lines::add);
        if (trees.getElement(member) instanceof VariableElement field && field.getConstantValue() != null) {
            derived.add(nameOf(field));
        }
    }

    private static List<Mention> mentionsIn(CompilationUnitTree unit, Trees trees) {
        List<Mention> mentions = new ArrayList<>();
        new TreePathScanner<Void, Void>() {
            @Override
            public Void scan(Tree tree, Void unused) {
                if (tree instanceof IdentifierTree || tree instanceof MemberSelectTree) {
                    TreePath path = new TreePath(getCurrentPath(), tree);
                    if (trees.getElement(path) instanceof VariableElement field
                            && field.getKind() == ElementKind.FIELD
                            && field.getConstantValue() != null) {
                        mentions.add(new Mention(field, path));
                    }
                }
                return super.scan(tree, unused);
            }
        }.scan(new TreePath(unit), null);
        return mentions;
    }

    private static String nameOf(VariableElement field) {
        return field.getEnclosingElement() + "." + field.getSimpleName();
    }

    private static String nameOf(CompilationUnitTree unit) {
        String folder = unit.getPackageName() == null ? "" : unit.getPackageName().toString().replace('.', '/') + "/";
        return folder + Path.of(unit.getSourceFile().toUri()).getFileName();
    }
}
