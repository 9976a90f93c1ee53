/* The symbols that the JDK's libraries import from libjvm.so. */
#include "vm/jdk/jni_entry.h"
#include "vm/runtime/vm.h"

#include <dlfcn.h>
#include <stdio.h>

/* The libraries call these only from native methods that the VM binds over (see binding.h), which saves two thread
 * transitions and depends on no private C signature. The symbols must exist all the same, or dlopen fails. */
// clang-format off
#define SUPERSEDED(X) \
    X(AddModuleExports) X(AddModuleExportsToAll) X(AddModuleExportsToAllUnnamed) X(AddReadsModule) X(AreNestMates) \
    X(ArrayCopy) X(AssertionStatusDirectives) X(BeforeHalt) X(CallStackWalk) X(ConstantPoolGetClassAt) \
    X(ConstantPoolGetClassAtIfLoaded) X(ConstantPoolGetClassRefIndexAt) X(ConstantPoolGetDoubleAt) \
    X(ConstantPoolGetFieldAt) X(ConstantPoolGetFieldAtIfLoaded) X(ConstantPoolGetFloatAt) X(ConstantPoolGetIntAt) \
    X(ConstantPoolGetLongAt) X(ConstantPoolGetMemberRefInfoAt) X(ConstantPoolGetMethodAt) \
    X(ConstantPoolGetMethodAtIfLoaded) X(ConstantPoolGetNameAndTypeRefIndexAt) \
    X(ConstantPoolGetNameAndTypeRefInfoAt) X(ConstantPoolGetSize) X(ConstantPoolGetStringAt) \
    X(ConstantPoolGetTagAt) X(ConstantPoolGetUTF8At) X(CreateThreadSnapshot) X(CurrentCarrierThread) \
    X(CurrentThread) X(CurrentTimeMillis) X(DefineArchivedModules) X(DefineClassWithSource) X(DefineModule) \
    X(DesiredAssertionStatus) X(DumpClassListToFile) X(DumpDynamicArchive) X(DumpThreads) \
    X(EnsureMaterializedForStackWalk_func) X(ExpandStackFrameInfo) X(FillInStackTrace) X(FindClassFromBootLoader) \
    X(FindClassFromCaller) X(FindLoadedClass) X(FindPrimitiveClass) X(FindScopedValueBindings) X(FindSignal) \
    X(FreeMemory) X(GC) X(GetAllThreads) X(GetAndClearReferencePendingList) X(GetArrayElement) X(GetArrayLength) \
    X(GetCDSConfigStatus) X(GetCallerClass) X(GetClassAccessFlags) X(GetClassAnnotations) X(GetClassConstantPool) \
    X(GetClassDeclaredConstructors) X(GetClassDeclaredFields) X(GetClassDeclaredMethods) X(GetClassFileVersion) \
    X(GetClassInterfaces) X(GetClassSignature) X(GetClassTypeAnnotations) X(GetDeclaredClasses) \
    X(GetDeclaringClass) X(GetEnclosingMethodInfo) X(GetExtendedNPEMessage) X(GetFieldTypeAnnotations) \
    X(GetManagement) X(GetMethodParameters) X(GetMethodTypeAnnotations) X(GetNanoTimeAdjustment) X(GetNestHost) \
    X(GetNestMembers) X(GetNextThreadIdOffset) X(GetPermittedSubclasses) X(GetPrimitiveArrayElement) \
    X(GetProperties) X(GetRandomSeedForDumping) X(GetRecordComponents) X(GetSimpleBinaryName) X(GetStackTrace) \
    X(GetSystemPackage) X(GetSystemPackages) X(GetTemporaryDirectory) X(GetVmArguments) X(Halt) \
    X(HasReferencePendingList) X(HoldsLock) X(IHashCode) X(InitAgentProperties) X(InitClassName) \
    X(InitStackTraceElement) X(InitStackTraceElementArray) X(InitializeFromArchive) X(InternString) X(Interrupt) \
    X(InvokeMethod) X(IsContainerized) X(IsContinuationsSupported) X(IsFinalizationEnabled) \
    X(IsForeignLinkerSupported) X(IsHiddenClass) X(IsPreviewEnabled) X(IsRecord) X(IsUseContainerSupport) \
    X(LatestUserDefinedLoader) X(LogLambdaFormInvoker) X(LookupDefineClass) X(LookupLambdaProxyClassFromArchive) \
    X(MaxMemory) X(MoreStackWalk) X(NeedsClassInitBarrierForCDS) X(NewArray) X(NewInstanceFromConstructor) \
    X(NewMultiArray) X(PhantomReferenceRefersTo) X(PrintWarningAtDynamicAgentLoad) X(RaiseSignal) X(ReferenceClear) \
    X(ReferenceRefersTo) X(RegisterContinuationMethods) X(RegisterLambdaProxyClassForArchiving) X(RegisterSignal) \
    X(ReportFinalizationComplete) X(ScopedValueCache) X(SetArrayElement) X(SetBootLoaderUnnamedModule) \
    X(SetCurrentThread) X(SetNativeThreadName) X(SetPrimitiveArrayElement) X(SetScopedValueCache) \
    X(SetStackWalkContinuation) X(SetThreadPriority) X(SleepNanos) X(StartThread) X(TakeVirtualThreadListToUnblock) \
    X(TotalMemory) X(VirtualThreadDisableSuspend) X(VirtualThreadEnd) X(VirtualThreadMount) \
    X(VirtualThreadPinnedEvent) X(VirtualThreadStart) X(VirtualThreadUnmount) X(WaitForReferencePendingList) \
    X(Yield)
// clang-format on

static uint64_t superseded_entry(void)
{
    struct thread *thread = thread_current();
    if (!thread)
        return 0;
    JNI_ENTRY(thread);
    if (!thread_failed(self))
        throw_new(self, "java/lang/UnsatisfiedLinkError", "native code called a private entry of HotSpot's libjvm.so");
    return 0;
}

#define AS_ALIAS(name) EXPORTED uint64_t JVM_##name(void) __attribute__((alias("superseded_entry")));
SUPERSEDED(AS_ALIAS)

EXPORTED void *JVM_LoadLibrary(const char *path, jboolean must_throw)
{
    void *library = dlopen(path, RTLD_LAZY);
    if (!library && must_throw) {
        const char *reason = dlerror();
        JNI_ENTRY(thread_current());
        throw_new(self, "java/lang/UnsatisfiedLinkError", "%s: %s", path, reason);
    }
    return library;
}

/* Another isolate may still use it. */
EXPORTED void JVM_UnloadLibrary(void *library UNUSED)
{
}

EXPORTED void *JVM_FindLibraryEntry(void *library, const char *symbol)
{
    return dlsym(library, symbol);
}

/* libjimage takes its decompressor from here, and may ask before jdk_start. */
EXPORTED void *JVM_LoadZipLibrary(void)
{
    AUTO_FREE char *path = format_text("%s/lib/libzip.so", vm_jdk_home());
    return path ? dlopen(path, RTLD_LAZY) : NULL;
}

EXPORTED jboolean JVM_IsSupportedJNIVersion(jint version)
{
    return jni_version_is_supported(version);
}

EXPORTED jboolean JVM_IsStaticallyLinked(void)
{
    return JNI_FALSE;
}

EXPORTED jlong JVM_NanoTime(JNIEnv *env UNUSED, jclass class UNUSED)
{
    return monotonic_nanos();
}

EXPORTED jint JVM_ActiveProcessorCount(void)
{
    return jdk_processor_count(thread_current()->isolate);
}

/* For RMI: no collection is known to be recent, so the isolate's age is the answer. */
EXPORTED jlong JVM_MaxObjectInspectionAge(void)
{
    return (monotonic_nanos() - thread_current()->isolate->started_nanos) / 1000000;
}

EXPORTED char *JVM_NativePath(char *path)
{
    return path;
}

EXPORTED void *JVM_RawMonitorCreate(void)
{
    pthread_mutex_t *mutex = malloc(sizeof(pthread_mutex_t));
    if (mutex)
        pthread_mutex_init(mutex, NULL);
    return mutex;
}

EXPORTED void JVM_RawMonitorDestroy(void *mutex)
{
    pthread_mutex_destroy(mutex);
    free(mutex);
}

EXPORTED jint JVM_RawMonitorEnter(void *mutex)
{
    return pthread_mutex_lock(mutex);
}

EXPORTED void JVM_RawMonitorExit(void *mutex)
{
    pthread_mutex_unlock(mutex);
}

/* Unlike vsnprintf, -1 if the text did not fit. */
EXPORTED PRINTF_LIKE(3, 0) int jio_vsnprintf(char *text, size_t size, const char *format, va_list arguments)
{
    if ((ptrdiff_t)size <= 0)
        return -1;
    int length = vsnprintf(text, size, format, arguments);
    return (size_t)length < size ? length : -1;
}

EXPORTED PRINTF_LIKE(2, 0) int jio_vfprintf(FILE *file, const char *format, va_list arguments)
{
    return vfprintf(file, format, arguments);
}

EXPORTED PRINTF_LIKE(3, 4) int jio_snprintf(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = jio_vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return length;
}

EXPORTED PRINTF_LIKE(2, 3) int jio_fprintf(FILE *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vfprintf(file, format, arguments);
    va_end(arguments);
    return length;
}
