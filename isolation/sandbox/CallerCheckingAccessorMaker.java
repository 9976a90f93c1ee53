package jdk.internal.reflect;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import jdk.internal.misc.Internals;
import jdk.internal.vm.annotation.Hidden;

/**
 * Stands before MethodHandleAccessorFactory. Parts of the JDK call by reflection whatever method an app hands them. If
 * that method goes by its caller, as MethodHandles.lookup and setAccessible do, the app would get their privileges.
 */
final class CallerCheckingAccessorMaker {
    private static final class Checking extends MethodAccessorImpl {
        private final MethodAccessorImpl target;

        Checking(MethodAccessorImpl target) {
            this.target = target;
        }

        @Hidden
        @Override
        public Object invoke(Object receiver, Object[] arguments) throws InvocationTargetException {
            return target.invoke(receiver, arguments);
        }

        @Hidden
        @Override
        public Object invoke(Object receiver, Object[] arguments, Class<?> caller) throws InvocationTargetException {
            if (caller != null && Internals.isOfJdk(caller) && !Internals.GRANTED)
                throw Internals.refusal("calling a caller-sensitive method in the name of " + caller.getName());
            return target.invoke(receiver, arguments, caller);
        }
    }

    private CallerCheckingAccessorMaker() {}

    static MethodAccessorImpl newMethodAccessor(Method method, boolean isCallerSensitive) {
        MethodAccessorImpl accessor = MethodHandleAccessorFactory.newMethodAccessor(method, isCallerSensitive);
        return isCallerSensitive ? new Checking(accessor) : accessor;
    }

    static ConstructorAccessorImpl newConstructorAccessor(Constructor<?> constructor) {
        return MethodHandleAccessorFactory.newConstructorAccessor(constructor);
    }

    static ConstructorAccessorImpl newSerializableConstructorAccessor(Class<?> type, Constructor<?> constructor) {
        return MethodHandleAccessorFactory.newSerializableConstructorAccessor(type, constructor);
    }

    static FieldAccessorImpl newFieldAccessor(Field field, boolean isReadOnly) {
        return MethodHandleAccessorFactory.newFieldAccessor(field, isReadOnly);
    }
}
