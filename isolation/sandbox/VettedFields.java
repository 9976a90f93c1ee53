package jdk.internal.misc;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import jdk.internal.vm.annotation.ForceInline;

/** The fields of one class that Unsafe may reach: those whose offsets the app has asked for. */
final class VettedFields {
    /** `bytes` is 0 for a reference. */
    record Entry(Class<?> type, int bytes, boolean isWritable) {}

    private static final Unsafe UNSAFE = Unsafe.getUnsafe();
    private static final Entry[] NONE = {};

    /** Both by offset. A table is replaced, never changed. The first also gathers inherited fields as they are used. */
    private volatile Entry[] ofInstances = NONE, statics = NONE;

    private static final ClassValue<VettedFields> OF_CLASS = new ClassValue<>() {
        @Override
        protected VettedFields computeValue(Class<?> type) {
            return new VettedFields();
        }
    };

    /** The JDK's references stay hidden, and its numbers unchanged, but for a hash that some counters stir. */
    static long admit(Field field, long offset) {
        Class<?> holder = field.getDeclaringClass(), type = field.getType();
        boolean isOfJdk = Internals.isOfJdk(holder), isStatic = Modifier.isStatic(field.getModifiers());
        // Libraries test for this offset, and do without the field. Any access at it is refused.
        if (isOfJdk && !type.isPrimitive())
            return Unsafe.INVALID_FIELD_OFFSET;
        // The compiler takes a static final for a constant.
        boolean isWritable = isOfJdk ? holder == Thread.class && field.getName().equals("threadLocalRandomProbe")
                : !(isStatic && Modifier.isFinal(field.getModifiers()));
        int bytes = type.isPrimitive() ? UNSAFE.arrayIndexScale(type.arrayType()) : 0;
        OF_CLASS.get(holder).add(isStatic, (int) offset, new Entry(type, bytes, isWritable));
        return offset;
    }

    private synchronized void add(boolean isStatic, int offset, Entry entry) {
        Entry[] old = isStatic ? statics : ofInstances;
        if (at(old, offset) != null)
            return;
        Entry[] table = Arrays.copyOf(old, Math.max(old.length, offset + 1));
        table[offset] = entry;
        if (isStatic)
            statics = table;
        else
            ofInstances = table;
    }

    @ForceInline
    private static Entry at(Entry[] table, long offset) {
        return offset >= 0 && offset < table.length ? table[(int) offset] : null;
    }

    /** Null if there is none. A class stands for its statics. */
    @ForceInline
    static Entry find(Object base, long offset) {
        if (base instanceof Class<?> holder)
            return at(OF_CLASS.get(holder).statics, offset);
        Entry entry = at(OF_CLASS.get(base.getClass()).ofInstances, offset);
        return entry != null ? entry : inherit(base.getClass(), offset);
    }

    private static Entry inherit(Class<?> type, long offset) {
        for (Class<?> above = type.getSuperclass(); above != null; above = above.getSuperclass()) {
            Entry entry = at(OF_CLASS.get(above).ofInstances, offset);
            if (entry != null) {
                OF_CLASS.get(type).add(false, (int) offset, entry);
                return entry;
            }
        }
        return null;
    }
}
