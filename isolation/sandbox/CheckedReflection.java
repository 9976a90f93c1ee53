package jdk.internal.reflect;

import java.io.ObjectStreamField;
import java.io.OptionalDataException;
import java.lang.invoke.MethodHandle;
import java.lang.reflect.Constructor;
import java.lang.reflect.Modifier;
import jdk.internal.misc.Internals;

/** Stands between sun.reflect.ReflectionFactory and the JDK's own, and gives out no private member of the JDK's. */
public final class CheckedReflection {
    private static final ReflectionFactory FACTORY = ReflectionFactory.getReflectionFactory();

    private CheckedReflection() {}

    public static CheckedReflection getReflectionFactory() {
        return new CheckedReflection();
    }

    private static Class<?> own(Class<?> type) {
        if (!Internals.GRANTED && Internals.isOfJdk(type))
            throw Internals.refusal("reaching the serialisation methods of " + type.getName());
        return type;
    }

    /** A constructor of the app's own runs those of the JDK's classes above it. */
    private static Constructor<?> checked(Class<?> type, Constructor<?> constructor) {
        if (Internals.GRANTED || constructor == null || !Internals.isOfJdk(constructor.getDeclaringClass()))
            return constructor;
        Internals.checkUnconstructed(type);
        if ((constructor.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) == 0)
            throw Internals.refusal("reaching " + constructor);
        return constructor;
    }

    public Constructor<?> newConstructorForSerialization(Class<?> type, Constructor<?> constructor) {
        return FACTORY.newConstructorForSerialization(type, checked(type, constructor));
    }

    public Constructor<?> newConstructorForSerialization(Class<?> type) {
        return checked(type, FACTORY.newConstructorForSerialization(type));
    }

    public Constructor<?> newConstructorForExternalization(Class<?> type) {
        return FACTORY.newConstructorForExternalization(own(type));
    }

    public MethodHandle readObjectForSerialization(Class<?> type) {
        return FACTORY.readObjectForSerialization(own(type));
    }

    public MethodHandle readObjectNoDataForSerialization(Class<?> type) {
        return FACTORY.readObjectNoDataForSerialization(own(type));
    }

    public MethodHandle defaultReadObjectForSerialization(Class<?> type) {
        return FACTORY.defaultReadObjectForSerialization(own(type));
    }

    public MethodHandle writeObjectForSerialization(Class<?> type) {
        return FACTORY.writeObjectForSerialization(own(type));
    }

    public MethodHandle defaultWriteObjectForSerialization(Class<?> type) {
        return FACTORY.defaultWriteObjectForSerialization(own(type));
    }

    public MethodHandle readResolveForSerialization(Class<?> type) {
        return FACTORY.readResolveForSerialization(own(type));
    }

    public MethodHandle writeReplaceForSerialization(Class<?> type) {
        return FACTORY.writeReplaceForSerialization(own(type));
    }

    public boolean hasStaticInitializerForSerialization(Class<?> type) {
        return FACTORY.hasStaticInitializerForSerialization(type);
    }

    public Constructor<OptionalDataException> newOptionalDataExceptionForSerialization() {
        return FACTORY.newOptionalDataExceptionForSerialization();
    }

    public ObjectStreamField[] serialPersistentFields(Class<?> type) {
        return FACTORY.serialPersistentFields(own(type));
    }
}
