package llmgen;

import java.nio.ByteBuffer;
import java.util.function.UnaryOperator;

/**
 * ASM and JaCoCo refuse the classes of a JDK that is newer than they are, although nothing that we read of a class
 * has changed since Java 17. So they are shown a copy with that version.
 */
final class ClassFiles {
    private static final int VERSION_OFFSET = 6;
    private static final short JAVA_17 = 61;

    private ClassFiles() {}

    static byte[] readable(byte[] bytes) {
        return withVersion(bytes, (short) Math.min(version(bytes), JAVA_17));
    }

    /** Applies a change that needs a readable class, and puts the version back. */
    static byte[] changed(byte[] bytes, UnaryOperator<byte[]> change) {
        return withVersion(change.apply(readable(bytes)), version(bytes));
    }

    private static short version(byte[] bytes) {
        return ByteBuffer.wrap(bytes).getShort(VERSION_OFFSET);
    }

    private static byte[] withVersion(byte[] bytes, short version) {
        return ByteBuffer.wrap(bytes.clone()).putShort(VERSION_OFFSET, version).array();
    }
}
