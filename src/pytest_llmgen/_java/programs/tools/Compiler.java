package llmgen;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.ExpressionTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePath;
import com.sun.source.util.TreePathScanner;
import com.sun.source.util.Trees;
import java.io.IOException;
import java.io.Writer;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.type.TypeMirror;
import javax.lang.model.util.Elements;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/** javac in this process. The file manager lasts, so that each jar is indexed once. */
final class Compiler {
    private final JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
    private final IgnoredSources ignored;
    private final Flow flow;
    private StandardJavaFileManager files;
    private List<String> options;

    Compiler(IgnoredSources ignored, Flow flow) {
        this.ignored = ignored;
        this.flow = flow;
    }

    boolean configure(List<String> classpath, List<String> options) throws IOException {
        if (files != null) {
            files.close();
        }
        files = javac.getStandardFileManager(diagnostic -> {}, Locale.ROOT, UTF_8);
        files.setLocationFromPaths(StandardLocation.CLASS_PATH, classpath.stream().map(Path::of).toList());
        this.options = options;
        return true;
    }

    List<String> existing(List<String> names) throws IOException {
        Elements elements = task(List.of(), List.of(), new DiagnosticCollector<>(), "-proc:none").getElements();
        return names.stream().filter(name -> elements.getTypeElement(name) != null).toList();
    }

    /** Of each of these types: the names that a static import can take from it. */
    Map<String, List<String>> statics(List<String> names) throws IOException {
        Elements elements = task(List.of(), List.of(), new DiagnosticCollector<>(), "-proc:none").getElements();
        Map<String, List<String>> found = new HashMap<>();
        for (String name : names) {
            TypeElement type = elements.getTypeElement(name);
            found.put(name, type == null ? List.of() : elements.getAllMembers(type).stream()
                    .filter(each -> each.getModifiers().contains(Modifier.STATIC))
                    .filter(each -> !each.getModifiers().contains(Modifier.PRIVATE))
                    .map(each -> each.getSimpleName().toString())
                    .toList());
        }
        return found;
    }

    /** Compiles the project's own files, with any annotation processors on the classpath. */
    List<Object> build(List<String> paths, Path out) throws IOException {
        DiagnosticCollector<JavaFileObject> diagnostics = new DiagnosticCollector<>();
        files.setLocationFromPaths(StandardLocation.CLASS_OUTPUT, List.of(Files.createDirectories(out)));
        // From JDK 23 on, processors run only when asked for.
        String processors = Runtime.version().feature() >= 23 ? "-proc:full" : "-implicit:class";
        task(read(paths), List.of(), diagnostics, "-g", processors).call();
        return errors(diagnostics);
    }

    /** Compiles one test class. With no folder, it gives the types of its expressions and writes nothing. */
    Map<String, Object> compile(String name, String text, String out) throws IOException {
        DiagnosticCollector<JavaFileObject> diagnostics = new DiagnosticCollector<>();
        if (!out.isEmpty()) {
            Path folder = Files.createDirectories(Path.of(out));
            files.setLocationFromPaths(StandardLocation.CLASS_OUTPUT, List.of(folder));
        }
        JavaFileObject file = source(URI.create("string:///" + name + ".java"), text);
        JavacTask task = task(List.of(file), List.of(), diagnostics, "-proc:none", "-g");
        List<Object> types = new ArrayList<>();
        List<Object> errors = new ArrayList<>();
        if (out.isEmpty()) {
            CompilationUnitTree unit = task.parse().iterator().next();
            task.analyze();
            collectTypes(unit, Trees.instance(task), text, types);
            errors.addAll(ignored.errorsIn(unit, Trees.instance(task)));
        } else {
            for (JavaFileObject written : task.generate()) {
                Path path = Path.of(written.toUri());
                Files.write(path, Hooks.changed(Files.readAllBytes(path), type -> {
                    flow.rewrite(type);
                    Statics.watch(type, flow::isProject);
                    Mutations.countTurns(type);
                }));
            }
        }
        errors.addAll(errors(diagnostics));
        return Map.of("errors", errors, "types", types);
    }

    JavacTask task(
            List<JavaFileObject> sources,
            List<String> sourceRoots,
            DiagnosticCollector<JavaFileObject> diagnostics,
            String... more)
            throws IOException {
        files.setLocationFromPaths(StandardLocation.SOURCE_PATH, sourceRoots.stream().map(Path::of).toList());
        List<String> all = new ArrayList<>(options);
        all.addAll(List.of("-nowarn", "-Xlint:none", "-parameters", "-Xmaxerrs", "1000"));
        all.addAll(List.of(more));
        JavacTask task = (JavacTask) javac.getTask(Writer.nullWriter(), files, diagnostics, all, null, sources);
        task.setLocale(Locale.ROOT);
        return task;
    }

    static List<JavaFileObject> read(List<String> paths) throws IOException {
        List<JavaFileObject> sources = new ArrayList<>();
        for (String path : paths) {
            String text = new String(Files.readAllBytes(Path.of(path)), UTF_8);
            sources.add(source(Path.of(path).toUri(), text.startsWith("\uFEFF") ? text.substring(1) : text));
        }
        return sources;
    }

    private static JavaFileObject source(URI uri, String text) {
        return new SimpleJavaFileObject(uri, JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                return text;
            }
        };
    }

    /** With their line and text: of each call, each argument of a call, and each expression that is a statement. */
    private static void collectTypes(CompilationUnitTree unit, Trees trees, String text, List<Object> types) {
        new TreePathScanner<Void, Void>() {
            @Override
            public Void scan(Tree tree, Void unused) {
                Tree parent = getCurrentPath() == null ? null : getCurrentPath().getLeaf();
                boolean wanted = parent != null
                        && (parent instanceof MethodInvocationTree || parent.getKind() == Tree.Kind.EXPRESSION_STATEMENT);
                if (wanted && tree instanceof ExpressionTree) {
                    TypeMirror type = trees.getTypeMirror(new TreePath(getCurrentPath(), tree));
                    int start = (int) trees.getSourcePositions().getStartPosition(unit, tree);
                    int end = (int) trees.getSourcePositions().getEndPosition(unit, tree);
                    if (type != null && 0 <= start && start < end) {
                        long line = unit.getLineMap().getLineNumber(start);
                        types.add(List.of(line, text.substring(start, end), type.toString()));
                    }
                }
                return super.scan(tree, unused);
            }
        }.scan(unit, null);
    }

    private static List<Object> errors(DiagnosticCollector<JavaFileObject> diagnostics) {
        List<Object> errors = new ArrayList<>();
        for (Diagnostic<? extends JavaFileObject> each : diagnostics.getDiagnostics()) {
            if (each.getKind() == Diagnostic.Kind.ERROR) {
                String file = each.getSource() == null ? "" : each.getSource().getName();
                errors.add(List.of(file, each.getLineNumber(), each.getMessage(Locale.ROOT)));
            }
        }
        return errors;
    }
}
