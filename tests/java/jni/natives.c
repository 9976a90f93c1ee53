/* The C half of Natives.java. */
#include <jni.h>
#include <pthread.h>
#include <stdio.h>

// NOLINTBEGIN(misc-unused-parameters): JNI fixes the signatures

#define DESCRIBE "(BFLjava/lang/Object;)Ljava/lang/String;"

static JavaVM *java_vm;
static jint loads;

static jfloat twice(JNIEnv *env, jclass class, jfloat value)
{
    return 2 * value;
}

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved)
{
    JNIEnv *env;
    java_vm = vm;
    loads++;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8);
    (*env)->RegisterNatives(env, (*env)->FindClass(env, "Natives"), &(JNINativeMethod){ "registered", "(F)F", twice },
                            1);
    return JNI_VERSION_1_8;
}

JNIEXPORT jdouble Java_Natives_spill(JNIEnv *env, jclass class, jint a, jdouble b, jlong c, jfloat d, jbyte e,
                                     jdouble f, jshort g, jdouble h, jchar i, jdouble j, jboolean k, jdouble l, jlong m,
                                     jdouble n, jintArray o, jdouble p, jlong q, jfloat r, jlong s, jlong t, jlong u,
                                     jlong v)
{
    const double all[] = { a,         b,         (double)c, d,         e,
                           f,         g,         h,         i,         j,
                           k,         l,         (double)m, n,         (*env)->GetArrayLength(env, o),
                           p,         (double)q, r,         (double)s, (double)t,
                           (double)u, (double)v };
    double sum = 0;
    for (size_t index = 0; index < sizeof all / sizeof *all; index++)
        sum = 2 * sum + all[index];
    return sum;
}

JNIEXPORT jbyte Java_Natives_over_1loaded__I(JNIEnv *env, jclass class, jint value)
{
    return (jbyte)value;
}

JNIEXPORT jbyte Java_Natives_over_1loaded___3Ljava_lang_String_2(JNIEnv *env, jclass class, jobjectArray values)
{
    return (jbyte)(*env)->GetArrayLength(env, values);
}

JNIEXPORT jstring Java_Natives_calls(JNIEnv *env, jobject self)
{
    jclass base = (*env)->GetSuperclass(env, (*env)->GetObjectClass(env, self));
    jmethodID describe = (*env)->GetMethodID(env, base, "describe", DESCRIBE);
    jobject other = (*env)->NewObject(env, base, (*env)->GetMethodID(env, base, "<init>", "()V"));
    jobject first = (*env)->CallObjectMethod(env, other, describe, -1, 0.5, NULL);
    jobject second = (*env)->CallNonvirtualObjectMethod(env, self, base, describe, 2, 1.5, first);
    return (*env)->CallObjectMethodA(env, self, describe, (jvalue[]){ { .b = 3 }, { .f = 2.5F }, { .l = second } });
}

JNIEXPORT jstring Java_Natives_fields(JNIEnv *env, jobject self)
{
    jclass class = (*env)->GetObjectClass(env, self);
    jfieldID counter = (*env)->GetStaticFieldID(env, class, "counter", "J");
    jstring text = (*env)->GetObjectField(env, self, (*env)->GetFieldID(env, class, "text", "Ljava/lang/String;"));
    (*env)->SetStaticLongField(env, class, counter, (*env)->GetStaticLongField(env, class, counter) << 32);
    char result[128];
    const char *bytes = (*env)->GetStringUTFChars(env, text, NULL);
    snprintf(result, sizeof result, "%s %d %d", bytes, (*env)->GetStringLength(env, text),
             (*env)->GetStringUTFLength(env, text));
    (*env)->ReleaseStringUTFChars(env, text, bytes);
    return (*env)->NewStringUTF(env, result);
}

JNIEXPORT jintArray Java_Natives_arrays(JNIEnv *env, jclass class, jintArray values)
{
    jint tail[2];
    (*env)->GetIntArrayRegion(env, values, 1, 2, tail);
    if ((*env)->ExceptionCheck(env))
        return NULL;
    jintArray result = (*env)->NewIntArray(env, 3);
    (*env)->SetIntArrayRegion(env, result, 0, 2, tail);
    jint *copy = (*env)->GetIntArrayElements(env, values, NULL);
    copy[0] = 10;
    (*env)->ReleaseIntArrayElements(env, values, copy, 0);
    jint *from = (*env)->GetPrimitiveArrayCritical(env, values, NULL),
         *to = (*env)->GetPrimitiveArrayCritical(env, result, NULL);
    to[2] = from[0];
    (*env)->ReleasePrimitiveArrayCritical(env, result, to, 0);
    (*env)->ReleasePrimitiveArrayCritical(env, values, from, 0);
    return result;
}

JNIEXPORT jboolean Java_Natives_references(JNIEnv *env, jclass class, jobject kept)
{
    for (int i = 0; i < 1000000; i++)
        (*env)->DeleteLocalRef(env, (*env)->NewLocalRef(env, kept));
    (*env)->PushLocalFrame(env, 4);
    jweak dropped = (*env)->NewWeakGlobalRef(env, (*env)->NewIntArray(env, 1));
    jobject local = (*env)->PopLocalFrame(env, kept), global = (*env)->NewGlobalRef(env, kept);
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "greet", "()V"));
    return (*env)->IsSameObject(env, dropped, NULL) && (*env)->IsSameObject(env, local, global) &&
           (*env)->GetObjectRefType(env, global) == JNIGlobalRefType &&
           (*env)->GetObjectRefType(env, local) == JNILocalRefType;
}

JNIEXPORT void Java_Natives_rethrow(JNIEnv *env, jclass class, jobject task)
{
    (*env)->CallVoidMethod(env, task,
                           (*env)->GetMethodID(env, (*env)->FindClass(env, "java/lang/Runnable"), "run", "()V"));
    jthrowable caught = (*env)->ExceptionOccurred(env);
    (*env)->ExceptionClear(env);
    (*env)->ThrowNew(env, (*env)->GetObjectClass(env, caught), "again");
}

JNIEXPORT jobject Java_Natives_reflect(JNIEnv *env, jclass class)
{
    return (*env)->ToReflectedMethod(env, class, (*env)->GetMethodID(env, class, "describe", DESCRIBE), JNI_FALSE);
}

JNIEXPORT jobject Java_Natives_buffer(JNIEnv *env, jclass class)
{
    static char bytes[] = { 7, 8 };
    jobject buffer = (*env)->NewDirectByteBuffer(env, bytes, sizeof bytes);
    return (*env)->GetDirectBufferAddress(env, buffer) == bytes ? buffer : NULL;
}

JNIEXPORT jint Java_Natives_loads(JNIEnv *env, jclass class)
{
    return loads;
}

static void *visit(void *unused)
{
    JNIEnv *env;
    if ((*java_vm)->AttachCurrentThread(java_vm, (void **)&env,
                                        &(JavaVMAttachArgs){ JNI_VERSION_1_8, "visitor", NULL }) == JNI_OK) {
        jclass class = (*env)->FindClass(env, "Natives");
        (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "greet", "()V"));
        (*java_vm)->DetachCurrentThread(java_vm);
    }
    return NULL;
}

JNIEXPORT void Java_Natives_attach(JNIEnv *env, jclass class)
{
    pthread_t thread;
    pthread_create(&thread, NULL, visit, NULL);
    pthread_join(thread, NULL);
}
// NOLINTEND(misc-unused-parameters)
