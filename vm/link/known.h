/* The JDK's classes, fields and methods that the VM knows by name. Boot shapes are process-wide, so these are too.
 * Every isolate has the classes loaded, though not initialised, before its first bytecode runs. */
#pragma once

#include "vm/link/shape.h"

// clang-format off
#define KNOWN_CLASSES(X) \
    X(Object, "java/lang/Object") \
    X(Class, "java/lang/Class") \
    X(String, "java/lang/String") \
    X(Cloneable, "java/lang/Cloneable") \
    X(Serializable, "java/io/Serializable") \
    X(ClassLoader, "java/lang/ClassLoader") \
    X(Module, "java/lang/Module") \
    X(System, "java/lang/System") \
    X(Thread, "java/lang/Thread") \
    X(ThreadHolder, "java/lang/Thread$FieldHolder") \
    X(VirtualThread, "java/lang/VirtualThread") \
    X(Continuation, "jdk/internal/vm/Continuation") \
    X(StackChunk, "jdk/internal/vm/StackChunk") \
    X(ThreadGroup, "java/lang/ThreadGroup") \
    X(Throwable, "java/lang/Throwable") \
    X(Error, "java/lang/Error") \
    X(LinkageError, "java/lang/LinkageError") \
    X(OutOfMemoryError, "java/lang/OutOfMemoryError") \
    X(StackOverflowError, "java/lang/StackOverflowError") \
    X(ClassNotFoundException, "java/lang/ClassNotFoundException") \
    X(Objects, "java/util/Objects") \
    X(Record, "java/lang/Record") \
    X(Reference, "java/lang/ref/Reference") \
    X(SoftReference, "java/lang/ref/SoftReference") \
    X(Finalizer, "java/lang/ref/Finalizer") \
    X(Boolean, "java/lang/Boolean") \
    X(Byte, "java/lang/Byte") \
    X(Character, "java/lang/Character") \
    X(Short, "java/lang/Short") \
    X(Integer, "java/lang/Integer") \
    X(Long, "java/lang/Long") \
    X(Float, "java/lang/Float") \
    X(Double, "java/lang/Double") \
    X(StackTraceElement, "java/lang/StackTraceElement") \
    X(Field, "java/lang/reflect/Field") \
    X(Method, "java/lang/reflect/Method") \
    X(Constructor, "java/lang/reflect/Constructor") \
    X(MethodType, "java/lang/invoke/MethodType") \
    X(ResolvedMethodName, "java/lang/invoke/ResolvedMethodName") \
    X(MethodHandle, "java/lang/invoke/MethodHandle") \
    X(VarHandle, "java/lang/invoke/VarHandle") \
    X(CallSite, "java/lang/invoke/CallSite") \
    X(LambdaForm, "java/lang/invoke/LambdaForm") \
    X(MemberName, "java/lang/invoke/MemberName") \
    X(MethodHandleNatives, "java/lang/invoke/MethodHandleNatives")

/* Fields that the VM adds to the JDK's classes. Reflection does not show them. */
#define INJECTED_FIELDS(X) \
    X(Class, vm_shape, "I")                         /* the shape that it mirrors */ \
    X(Class, vm_kept, "Ljava/lang/Object;")         /* a list of what must live as long as the class */ \
    X(Class, vm_failures, "Ljava/lang/Object;")     /* errors of initialisation and resolution, to throw again */ \
    X(Class, vm_agent_bytes, "Ljava/lang/Object;")  /* the byte[] to retransform, if that is not its file */ \
    X(Class, vm_nest_host, "Ljava/lang/Object;") \
    X(ClassLoader, vm_number, "I") \
    X(ClassLoader, vm_kept, "Ljava/lang/Object;") \
    X(StackChunk, vm_frames, "Ljava/lang/Object;")  /* see continuation.c */ \
    X(StackChunk, vm_references, "Ljava/lang/Object;") \
    X(CallSite, vm_folded0, "Ljava/lang/Object;")   /* targets that compiled code has folded; each is set once */ \
    X(CallSite, vm_folded1, "Ljava/lang/Object;") X(CallSite, vm_folded2, "Ljava/lang/Object;") \
    X(CallSite, vm_folded3, "Ljava/lang/Object;") \
    X(Module, vm_number, "I") \
    X(Module, vm_version, "Ljava/lang/Object;")     /* a String, or null */ \
    X(Module, vm_location, "Ljava/lang/Object;") \
    X(Module, vm_is_open, "Z") \
    X(ResolvedMethodName, vm_method, "I")           /* the struct method of a StackWalker's frame */ \
    X(MemberName, vm_member, "I")                   /* the resolved struct method or struct field */

#define KNOWN_FIELDS(X) \
    INJECTED_FIELDS(X) \
    X(Class, classLoader, NULL) X(Class, module, NULL) X(Class, componentType, NULL) X(Class, classData, NULL) \
    X(Class, modifiers, NULL) X(Class, primitive, NULL) X(Class, protectionDomain, NULL) \
    X(CallSite, target, NULL) X(String, value, NULL) X(String, coder, NULL) \
    X(ClassLoader, unnamedModule, NULL) X(ClassLoader, parallelLockMap, NULL) X(ClassLoader, nameAndId, NULL) \
    X(ClassLoader, name, NULL) X(ClassLoader, parent, NULL) \
    X(Module, name, NULL) X(Module, loader, NULL) \
    X(Thread, eetop, NULL) X(Thread, holder, NULL) X(Thread, interrupted, NULL) X(Thread, name, NULL) \
    X(Thread, tid, NULL) \
    X(ThreadHolder, threadStatus, NULL) X(ThreadHolder, daemon, NULL) X(ThreadHolder, stackSize, NULL) \
    X(ThreadHolder, priority, NULL) \
    X(VirtualThread, state, NULL) X(VirtualThread, notified, NULL) X(VirtualThread, timeout, NULL) \
    X(VirtualThread, onWaitingList, NULL) X(VirtualThread, next, NULL) \
    X(Continuation, tail, NULL) X(StackChunk, bottom, NULL) \
    X(Throwable, detailMessage, NULL) X(Throwable, cause, NULL) X(Throwable, backtrace, NULL) \
    X(Throwable, depth, NULL) X(Throwable, stackTrace, NULL) \
    X(Reference, referent, NULL) X(Reference, discovered, NULL) X(Reference, next, NULL) \
    X(SoftReference, timestamp, NULL) X(SoftReference, clock, NULL) \
    X(Class, name, NULL) \
    X(StackTraceElement, declaringClassObject, NULL) X(StackTraceElement, classLoaderName, NULL) \
    X(StackTraceElement, moduleName, NULL) X(StackTraceElement, moduleVersion, NULL) \
    X(StackTraceElement, declaringClass, NULL) X(StackTraceElement, methodName, NULL) \
    X(StackTraceElement, fileName, NULL) X(StackTraceElement, lineNumber, NULL) \
    X(Field, slot, NULL) X(Field, modifiers, NULL) X(Field, trustedFinal, NULL) X(Field, clazz, NULL) \
    X(Field, name, NULL) X(Field, type, NULL) X(Field, signature, NULL) X(Field, annotations, NULL) \
    X(Method, slot, NULL) X(Method, modifiers, NULL) X(Method, clazz, NULL) X(Method, parameterTypes, NULL) \
    X(Method, exceptionTypes, NULL) X(Method, signature, NULL) X(Method, annotations, NULL) \
    X(Method, parameterAnnotations, NULL) X(Method, name, NULL) X(Method, returnType, NULL) \
    X(Method, annotationDefault, NULL) \
    X(Constructor, slot, NULL) X(Constructor, modifiers, NULL) X(Constructor, clazz, NULL) \
    X(Constructor, parameterTypes, NULL) X(Constructor, exceptionTypes, NULL) X(Constructor, signature, NULL) \
    X(Constructor, annotations, NULL) X(Constructor, parameterAnnotations, NULL) \
    X(MethodType, rtype, NULL) X(MethodType, ptypes, NULL) \
    X(ResolvedMethodName, vmholder, NULL) \
    X(MemberName, name, NULL) X(MemberName, type, NULL) X(MemberName, flags, NULL) \
    X(MethodHandle, form, NULL) X(LambdaForm, vmentry, NULL) X(MemberName, clazz, NULL)

#define KNOWN_METHODS(X) \
    X(ClassLoader, loadClass, "(Ljava/lang/String;)Ljava/lang/Class;") \
    X(Thread, run, "()V") X(Thread, exit, "()V") X(Thread, dispatchUncaughtException, NULL) \
    X(Continuation, enter, NULL) \
    X(Finalizer, register, NULL) X(Objects, requireNonNull, "(Ljava/lang/Object;)Ljava/lang/Object;") \
    X(MethodHandleNatives, linkCallSite, NULL) X(MethodHandleNatives, linkDynamicConstant, NULL) \
    X(MethodHandleNatives, linkMethod, NULL) X(MethodHandleNatives, linkMethodHandleConstant, NULL) \
    X(MethodHandleNatives, findMethodHandleType, NULL)
// clang-format on

#define AS_CLASS(name, text) struct shape *name;
#define AS_OFFSET(holder, name, descriptor) uint32_t holder##_##name;
#define AS_METHOD(holder, name, descriptor) struct method *holder##_##name;

/* known.String is a shape, known.String_value a field's offset, and known.Thread_run a method. */
extern struct known {
    KNOWN_CLASSES(AS_CLASS)
    KNOWN_FIELDS(AS_OFFSET)
    KNOWN_METHODS(AS_METHOD)
} known;

#undef AS_CLASS
#undef AS_OFFSET
#undef AS_METHOD

/* Fills `known`, and makes the primitives' shapes. Returns NULL, or a malloc'd message. */
char *known_start(void);
/* Whether the known class `short_name`, as in the list above, has this full name. */
bool known_class_is_named(const char *short_name, const char *name);
