package llmgen;

import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.objectweb.asm.tree.analysis.Value;

/** What `Flow` knows of a value: the sites that it may come from, and whether it is null for some answer there. */
record Taint(int size, Set<Integer> sites, boolean mayBeNull, Origin origin) implements Value {
    enum Origin {
        /** Just made by `new`, and in no variable yet, so that a change to it can be seen nowhere else. */
        FRESH,
        /** `System.out` or `System.err`. */
        CONSOLE,
        OTHER
    }

    static Taint clean(int size) {
        return new Taint(size, Set.of(), false, Origin.OTHER);
    }

    static Taint ofAll(int size, List<? extends Taint> values) {
        Taint all = clean(size);
        for (Taint value : values) {
            all = all.and(value);
        }
        return all;
    }

    boolean isClean() {
        return sites.isEmpty();
    }

    /** As the runner takes them. */
    String listed() {
        return sites.stream().map(String::valueOf).collect(Collectors.joining(","));
    }

    Taint and(Taint other) {
        Set<Integer> both = sites;
        if (!sites.containsAll(other.sites)) {
            both = new TreeSet<>(sites);
            both.addAll(other.sites);
        }
        return new Taint(size, both, mayBeNull || other.mayBeNull, origin == other.origin ? origin : Origin.OTHER);
    }

    Taint from(Origin place) {
        return new Taint(size, sites, mayBeNull, place);
    }

    Taint withNull(boolean possible) {
        return new Taint(size, sites, possible && !isClean(), origin);
    }

    @Override
    public int getSize() {
        return size;
    }
}
