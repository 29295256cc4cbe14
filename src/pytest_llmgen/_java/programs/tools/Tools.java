package llmgen;

import java.io.IOException;
import java.nio.file.Path;

/** The JVM that compiles, resolves and instruments. It runs no test, so no test can take it down. */
public final class Tools {
    private Tools() {}

    public static void main(String[] arguments) throws IOException {
        IgnoredSources ignored = new IgnoredSources();
        Flow flow = new Flow(ignored);
        Compiler compiler = new Compiler(ignored, flow);
        Coverage coverage = new Coverage(flow);
        Wire.serve(r -> switch (r.get(0)) {
            case "configure" -> compiler.configure(Wire.items(r.get(1)), Wire.items(r.get(2)));
            case "existing" -> compiler.existing(Wire.items(r.get(1)));
            case "statics" -> compiler.statics(Wire.items(r.get(1)));
            case "findIgnored" -> ignored.find(compiler, Wire.items(r.get(1)), Wire.items(r.get(2)));
            case "build" -> compiler.build(Wire.items(r.get(1)), Path.of(r.get(2)));
            case "compile" -> compiler.compile(r.get(1), r.get(2), r.get(3));
            case "resolve" -> Resolver.resolve(compiler, ignored, Wire.items(r.get(1)), Wire.items(r.get(2)), r.get(3));
            case "instrument" -> coverage.instrument(Wire.items(r.get(1)), Path.of(r.get(2)), Wire.items(r.get(3)));
            case "measure" -> coverage.measure(Wire.items(r.get(1)));
            case "mutations" -> Mutations.list(Path.of(r.get(1)));
            case "mutate" -> Mutations.write(Path.of(r.get(1)), Integer.parseInt(r.get(2)), Path.of(r.get(3)));
            default -> throw new IllegalArgumentException(r.get(0));
        });
    }
}
