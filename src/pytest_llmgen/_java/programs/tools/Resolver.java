package llmgen;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.MemberReferenceTree;
import com.sun.source.tree.MemberSelectTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.NewClassTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePath;
import com.sun.source.util.TreePathScanner;
import com.sun.source.util.Trees;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.lang.model.element.Element;
import javax.lang.model.element.ElementKind;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.TypeElement;
import javax.lang.model.element.VariableElement;
import javax.tools.DiagnosticCollector;

/** What each method calls and which fields it uses, as javac resolves them. Errors stop nothing. */
final class Resolver extends TreePathScanner<Void, Void> {
    private final Trees trees;
    private final Signatures signatures;
    private final IgnoredSources ignored;
    private final List<Object> methods = new ArrayList<>();

    private Resolver(Trees trees, Signatures signatures, IgnoredSources ignored) {
        this.trees = trees;
        this.signatures = signatures;
        this.ignored = ignored;
    }

    /** `lombok` is its jar, or empty. Other processors add classes, which the build has made. This one adds members. */
    static Map<String, Object> resolve(
            Compiler compiler, IgnoredSources ignored, List<String> paths, List<String> roots, String lombok) throws IOException {
        String processors = lombok.isEmpty() ? "-proc:none" : "--processor-path=" + lombok;
        JavacTask task = compiler.task(
                Compiler.read(paths), roots, new DiagnosticCollector<>(), processors, "-XDshould-stop.ifError=FLOW");
        Iterable<? extends CompilationUnitTree> units = task.parse();
        task.analyze();
        Signatures signatures = new Signatures(task, ignored);
        Map<String, Object> files = new HashMap<>();
        for (CompilationUnitTree unit : units) {
            Resolver resolver = new Resolver(Trees.instance(task), signatures, ignored);
            resolver.scan(unit, null);
            files.put(Path.of(unit.getSourceFile().toUri()).toString(), resolver.methods);
        }
        return Map.of("files", files, "types", signatures.outlines);
    }

    @Override
    public Void visitMethod(MethodTree tree, Void unused) {
        CompilationUnitTree unit = getCurrentPath().getCompilationUnit();
        long end = trees.getSourcePositions().getEndPosition(unit, tree);
        if (tree.getBody() == null || end < 0 || !(trees.getElement(getCurrentPath()) instanceof ExecutableElement method)) {
            return null;
        }
        Uses uses = new Uses();
        signatures.outline(method.getEnclosingElement().asType(), uses.types, 1);
        method.getParameters().forEach(parameter -> signatures.outline(parameter.asType(), uses.types, 1));
        Set<String> results = new LinkedHashSet<>();
        signatures.outline(method.getReturnType(), results, 0);
        uses.scan(new TreePath(getCurrentPath(), tree.getBody()), null);
        methods.add(Map.of(
                "line", unit.getLineMap().getLineNumber(end - 1),
                "name", tree.getName().toString(),
                "parameters", method.getParameters().stream().map(p -> Signatures.name(p.asType())).toList(),
                "callees", uses.callees,
                "fields", uses.fields,
                "unresolved", uses.unresolved,
                "calls", uses.calls,
                "results", results,
                "types", uses.types));
        return null;
    }

    private final class Uses extends TreePathScanner<Void, Void> {
        final Set<String> callees = new LinkedHashSet<>();
        final Set<String> fields = new LinkedHashSet<>();
        final Set<String> types = new LinkedHashSet<>();
        final List<String> unresolved = new ArrayList<>();
        int calls;

        @Override
        public Void visitMethodInvocation(MethodInvocationTree tree, Void unused) {
            call(tree.getMethodSelect(), new TreePath(getCurrentPath(), tree.getMethodSelect()), "");
            return super.visitMethodInvocation(tree, unused);
        }

        @Override
        public Void visitNewClass(NewClassTree tree, Void unused) {
            call(tree.getIdentifier(), getCurrentPath(), "new ");
            return super.visitNewClass(tree, unused);
        }

        @Override
        public Void visitMemberReference(MemberReferenceTree tree, Void unused) {
            call(tree, getCurrentPath(), "");
            return super.visitMemberReference(tree, unused);
        }

        @Override
        public Void visitIdentifier(IdentifierTree tree, Void unused) {
            field();
            return null;
        }

        @Override
        public Void visitMemberSelect(MemberSelectTree tree, Void unused) {
            field();
            return super.visitMemberSelect(tree, unused);
        }

        private void call(Tree name, TreePath path, String prefix) {
            // javac adds calls of its own, such as super(), and these have no end.
            if (trees.getSourcePositions().getEndPosition(path.getCompilationUnit(), getCurrentPath().getLeaf()) < 0) {
                return;
            }
            calls++;
            if (trees.getElement(path) instanceof ExecutableElement callee) {
                if (!ignored.hides(callee)) {
                    callees.add(signatures.callee(callee));
                }
            } else {
                unresolved.add(prefix + (name instanceof MemberSelectTree s ? s.getIdentifier() : name));
            }
        }

        private void field() {
            Element element = trees.getElement(getCurrentPath());
            boolean isField = element != null
                    && element.getKind() == ElementKind.FIELD
                    && !Set.of("this", "super", "class").contains(element.getSimpleName().toString())
                    && element.getEnclosingElement() instanceof TypeElement owner
                    && !owner.getQualifiedName().contentEquals("Array");
            if (isField && !ignored.hides(element)) {
                fields.add(signatures.field((VariableElement) element));
            }
        }
    }
}
