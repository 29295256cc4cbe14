package llmgen;

import com.sun.source.util.JavacTask;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.lang.model.element.Element;
import javax.lang.model.element.ElementKind;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.element.VariableElement;
import javax.lang.model.type.ArrayType;
import javax.lang.model.type.DeclaredType;
import javax.lang.model.type.TypeKind;
import javax.lang.model.type.TypeMirror;
import javax.lang.model.util.ElementFilter;

/** Methods, fields and types in the words that a prompt uses. */
final class Signatures {
    private static final Pattern ANNOTATION = Pattern.compile("@[\\w.]+(\\([^)]*\\))?[ ,]*");
    private static final Pattern PACKAGE = Pattern.compile("\\b([a-z]\\w*\\.)+(?=[A-Z])");
    /** Far enough to get from a result to its items, and to what those hold. */
    private static final int RELATED_DEPTH = 2;

    /** How to get an object of each type and what to ask it, by its qualified name. */
    final Map<String, Object> outlines = new HashMap<>();

    private final Map<String, Set<TypeElement>> related = new HashMap<>();
    private final JavacTask task;
    private final IgnoredSources ignored;

    Signatures(JavacTask task, IgnoredSources ignored) {
        this.task = task;
        this.ignored = ignored;
    }

    static String name(TypeMirror type) {
        return PACKAGE.matcher(ANNOTATION.matcher(type.toString()).replaceAll("")).replaceAll("");
    }

    /** Such as `double java.lang.Math.max(double, double)`. */
    String callee(ExecutableElement method) {
        TypeElement owner = (TypeElement) method.getEnclosingElement();
        String ownerName = owner.getQualifiedName().toString();
        if (ownerName.isEmpty()) {
            ownerName = name(owner.getInterfaces().isEmpty() ? owner.getSuperclass() : owner.getInterfaces().get(0));
        }
        String head = method.getKind() == ElementKind.CONSTRUCTOR
                ? "new " + ownerName
                : name(method.getReturnType()) + " " + ownerName + "." + method.getSimpleName();
        return head + parameters(method, false);
    }

    String field(VariableElement field) {
        Object constant = ignored.isSecret(field) ? null : field.getConstantValue();
        String value = constant == null ? "" : " = " + task.getElements().getConstantExpression(constant);
        return name(field.asType()) + " " + field.getEnclosingElement().getSimpleName() + "." + field + value;
    }

    /** Adds the type to `names`, and the types that its constructors take, `depth` levels down. */
    void outline(TypeMirror type, Set<String> names, int depth) {
        if (type instanceof ArrayType array) {
            outline(array.getComponentType(), names, depth);
        }
        if (type.getKind() != TypeKind.DECLARED) {
            return;
        }
        TypeElement element = (TypeElement) ((DeclaredType) type).asElement();
        if (needsOutline(element) && names.add(element.getQualifiedName().toString())) {
            outlineAround(element, RELATED_DEPTH);
            if (depth > 0) {
                for (ExecutableElement constructor : ElementFilter.constructorsIn(visibleIn(element))) {
                    constructor.getParameters().forEach(each -> outline(each.asType(), names, depth - 1));
                }
                element.getPermittedSubclasses().forEach(each -> outline(each, names, depth - 1));
            }
        }
        ((DeclaredType) type).getTypeArguments().forEach(argument -> outline(argument, names, depth));
    }

    private boolean needsOutline(TypeElement type) {
        boolean isKnown = type.getQualifiedName().toString().startsWith("java.") && type.getKind() != ElementKind.ENUM;
        return !isKnown && !ignored.hides(type);
    }

    /** The type, and those that its methods take and give. */
    private void outlineAround(TypeElement type, int depth) {
        String qualified = type.getQualifiedName().toString();
        outlines.computeIfAbsent(qualified, key -> describe(type));
        if (depth > 0) {
            related.get(qualified).forEach(each -> outlineAround(each, depth - 1));
        }
    }

    private Map<String, Object> describe(TypeElement type) {
        String name = name(task.getTypes().erasure(type.asType()));
        boolean isAbstract = type.getModifiers().contains(Modifier.ABSTRACT);
        List<String> makers = new ArrayList<>();
        List<String> abstracts = new ArrayList<>();
        List<String> constants = new ArrayList<>();
        for (Element member : visibleIn(type)) {
            boolean isStatic = member.getModifiers().contains(Modifier.STATIC);
            if (member instanceof ExecutableElement method) {
                String call = method.getSimpleName() + parameters(method, true);
                if (member.getKind() == ElementKind.CONSTRUCTOR && !isAbstract) {
                    makers.add("new " + name + parameters(method, true));
                } else if (isStatic && type.getKind() != ElementKind.ENUM && is(method.getReturnType(), type)) {
                    makers.add(name + "." + call);
                } else if (isStatic && method.getParameters().isEmpty()) {
                    finisher(method.getReturnType(), type).ifPresent(last -> makers.add(name + "." + call + "." + last));
                } else if (member.getModifiers().contains(Modifier.ABSTRACT)) {
                    abstracts.add(name(method.getReturnType()) + " " + call);
                }
            } else if (isStatic && member instanceof VariableElement && is(member.asType(), type)) {
                constants.add(member.getSimpleName().toString());
            }
        }
        List<String> methods = new ArrayList<>();
        Set<TypeElement> mentioned = new LinkedHashSet<>();
        for (ExecutableElement method : callableOn(type)) {
            if (method.getKind() == ElementKind.METHOD) {
                methods.add(method.getSimpleName().toString());
            }
            collectTypes(method.getReturnType(), mentioned);
            method.getParameters().forEach(each -> collectTypes(each.asType(), mentioned));
        }
        List<String> deprecated = ElementFilter.methodsIn(type.getEnclosedElements()).stream()
                .filter(each -> !each.getModifiers().contains(Modifier.PRIVATE) && task.getElements().isDeprecated(each))
                .map(each -> each.getSimpleName().toString())
                .filter(each -> !methods.contains(each))
                .distinct()
                .toList();
        related.put(type.getQualifiedName().toString(), mentioned);
        String kind = type.getKind() == ElementKind.CLASS && isAbstract ? "abstract class" : type.getKind().name();
        return Map.of(
                "name", name,
                "kind", kind.toLowerCase(Locale.ROOT),
                "makers", makers,
                "abstracts", abstracts,
                "methods", methods,
                "deprecated", deprecated,
                "variables", type.getTypeParameters().size(),
                "related", mentioned.stream().map(each -> each.getQualifiedName().toString()).toList(),
                "constants", constants,
                "permits", type.getPermittedSubclasses().stream().map(Signatures::name).toList());
    }

    /** Such as `build()`: the call that makes the product of a builder. */
    private Optional<String> finisher(TypeMirror builder, TypeElement product) {
        if (!(builder instanceof DeclaredType declared) || ignored.hides(declared.asElement())) {
            return Optional.empty();
        }
        return ElementFilter.methodsIn(visibleIn((TypeElement) declared.asElement())).stream()
                .filter(each -> each.getParameters().isEmpty() && is(each.getReturnType(), product))
                .map(each -> each.getSimpleName() + "()")
                .findFirst();
    }

    /** Its constructors and methods, and the methods that it inherits from outside the JDK. */
    private List<ExecutableElement> callableOn(TypeElement type) {
        List<ExecutableElement> found = new ArrayList<>(ElementFilter.constructorsIn(visibleIn(type)));
        TypeElement owner = type;
        while (owner != null && !owner.getQualifiedName().toString().startsWith("java.") && !ignored.hides(owner)) {
            found.addAll(ElementFilter.methodsIn(visibleIn(owner)));
            owner = (TypeElement) task.getTypes().asElement(owner.getSuperclass());
        }
        return found;
    }

    private void collectTypes(TypeMirror type, Set<TypeElement> found) {
        if (type instanceof ArrayType array) {
            collectTypes(array.getComponentType(), found);
        } else if (type.getKind() == TypeKind.DECLARED) {
            TypeElement element = (TypeElement) ((DeclaredType) type).asElement();
            if (needsOutline(element)) {
                found.add(element);
            }
            ((DeclaredType) type).getTypeArguments().forEach(argument -> collectTypes(argument, found));
        }
    }

    private boolean is(TypeMirror candidate, TypeElement type) {
        return candidate.getKind() == TypeKind.DECLARED && ((DeclaredType) candidate).asElement().equals(type);
    }

    private List<? extends Element> visibleIn(TypeElement type) {
        return type.getEnclosedElements().stream()
                .filter(member -> !member.getModifiers().contains(Modifier.PRIVATE))
                .filter(member -> !task.getElements().isDeprecated(member))
                .toList();
    }

    private static String parameters(ExecutableElement method, boolean named) {
        List<String> parts = new ArrayList<>();
        for (VariableElement parameter : method.getParameters()) {
            String type = name(parameter.asType());
            if (method.isVarArgs() && parts.size() == method.getParameters().size() - 1) {
                type = type.replaceFirst("\\[]$", "...");
            }
            parts.add(named ? type + " " + parameter.getSimpleName() : type);
        }
        String thrown = method.getThrownTypes().stream().map(Signatures::name).collect(Collectors.joining(", "));
        return "(" + String.join(", ", parts) + ")" + (thrown.isEmpty() ? "" : " throws " + thrown);
    }
}
