#include "vm/runtime/launch.h"
#include "vm/link/loader.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/strings.h"
#include "vm/runtime/vm.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define HELPER "sun/launcher/LauncherHelper"

void launch_print_notices(const struct vm_options *options)
{
    for (size_t i = 0; i < options->notices.count; i++)
        dprintf(STDERR_FILENO, "%s\n", options->notices.items[i]);
}

/* Text from the command line is in the platform's encoding. */
static handle platform_string(struct thread *self, const char *text)
{
    const char *at = text;
    while (*at > 0)
        at++;
    if (thread_failed(self))
        return NULL;
    if (!*at)
        return string_new(self, text);
    handle bytes = array_from_bytes(self, text, strlen(text));
    return call_static_named(self, HELPER, "makePlatformString", NULL, true, bytes).l;
}

static handle program_arguments(struct thread *self)
{
    const text_list *arguments = &self->isolate->options.arguments;
    handle array = array_new(self, known.String, (int32_t)arguments->count);
    for (size_t i = 0; !thread_failed(self) && i < arguments->count; i++) {
        HANDLE_SCOPE(self);
        element_set(self, array, (int32_t)i, platform_string(self, arguments->items[i]));
    }
    return array;
}

/* The helper leaves what it found out about the main method in static fields. */
static bool helper_says(struct thread *self, const char *name)
{
    struct shape *helper = loader_find_loaded(self, NULL, HELPER);
    return FIELD(self, class_mirror(self, helper), shape_declared_field(helper, name, "Z")->offset, bool);
}

static void call_main(struct thread *self, struct shape *main_class)
{
    const char *descriptor = helper_says(self, "noArgMain") ? "()V" : "([Ljava/lang/String;)V";
    bool is_static = helper_says(self, "isStaticMain");
    handle arguments = program_arguments(self);
    if (thread_failed(self) || !class_initialise(self, main_class))
        return;
    struct method *main = shape_lookup_method(main_class, "main", descriptor);
    struct method *constructor = shape_declared_method(main_class, "<init>", "()V");
    if (!main || is_static != !!(main->access & ACC_STATIC) || (!is_static && !constructor)) {
        throw_new(self, "java/lang/NoSuchMethodError", "main");
        return;
    }
    handle instance = is_static ? NULL : object_new(self, main_class);
    if (instance)
        call_method_array(self, constructor, instance, NULL);
    const struct isolate_hooks *hooks = self->isolate->hooks;
    if (!thread_failed(self) && hooks && hooks->entered_main)
        hooks->entered_main(self->isolate);
    call_method_array(self, main, instance, &(jvalue){ .l = arguments });
}

static void run_main(struct thread *self, const struct vm_options *options)
{
    handle name = platform_string(self, options->main);
    handle mirror = call_static_named(self, HELPER, "checkAndLoadMain", NULL, true, options->launch_mode, name).l;
    if (mirror && options->action != ACTION_DRY_RUN)
        call_main(self, mirror_shape(self, mirror));
}

static void print_usage(int descriptor)
{
    dprintf(descriptor, "Usage: sunda run [options] <main class> [args...]\n"
                        "   or  sunda run [options] -jar <JAR> [args...]\n"
                        "   or  sunda run [options] -m <module>[/<main class>] [args...]\n"
                        "   or  sunda run [options] <source file> [args...]\n"
                        "\n"
                        "The options are those of java, among them:\n"
                        "    -cp <path>               folders and JARs to search for classes\n"
                        "    -p <path>                folders and JARs to search for modules\n"
                        "    -D<name>=<value>         set a system property\n"
                        "    -Xmx<size>, -Xss<size>   the largest heap; a thread's stack\n"
                        "    -ea, -da                 enable or disable assertions\n"
                        "    -Xint                    interpret only\n"
                        "    -verbose:gc|class|jit    report collections, class loading or compilation\n"
                        "    -Xstress:gc,jit          collect or compile at every chance\n"
                        "    -version                 print the version\n"
                        "    @<file>                  read further arguments from a file\n");
}

/* False if the command has failed, though with no exception. */
static bool act(struct thread *self, const struct vm_options *options)
{
    jboolean on_error = !options->reports_on_output;
    if (options->shown_settings)
        call_static_named(self, HELPER, "showSettings", NULL, true, string_new(self, options->shown_settings),
                          (jlong)options->initial_heap_bytes, (jlong)options->max_heap_bytes,
                          (jlong)options->stack_bytes);
    if (options->shows_version || options->action == ACTION_VERSION)
        call_static_named(self, "java/lang/VersionProps", "print", "(Z)V", on_error);
    switch (options->action) {
    case ACTION_VERSION:
        return true;
    case ACTION_HELP:
        print_usage(on_error ? STDERR_FILENO : STDOUT_FILENO);
        return true;
    case ACTION_LIST_MODULES:
        call_static_named(self, HELPER, "listModules", NULL);
        return true;
    case ACTION_DESCRIBE_MODULE:
        call_static_named(self, HELPER, "describeModule", NULL, platform_string(self, options->main));
        return true;
    default:
        if (options->launch_mode)
            run_main(self, options);
        else
            print_usage(STDERR_FILENO);
        return options->launch_mode != 0;
    }
}

static bool has_other_user_thread(const struct thread *self)
{
    for (const struct thread *thread = self->isolate->threads; thread; thread = thread->next)
        if (thread != self && !thread->is_daemon)
            return true;
    return false;
}

static void wait_for_user_threads(struct thread *self)
{
    struct isolate *isolate = self->isolate;
    thread_become_safe(self);
    pthread_mutex_lock(&isolate->lock);
    while (!isolate->dying && has_other_user_thread(self))
        pthread_cond_wait(&isolate->changed, &isolate->lock);
    pthread_mutex_unlock(&isolate->lock);
    thread_become_managed(self);
}

void launch_program(struct thread *self, bool (*boot)(struct thread *self))
{
    if (!boot(self) || !boot_finish(self)) {
        if (!self->isolate->dying)
            boot_report_failure(self);
        isolate_end(self->isolate, 1);
        return;
    }
    int exit_code = 0;
    {
        HANDLE_SCOPE(self);
        if (!act(self, &self->isolate->options) || thread_failed(self))
            exit_code = 1;
    }
    thread_retire_object(self);
    wait_for_user_threads(self);
    /* There is nothing to shut down unless a hook has been added, which loads this class. */
    if (!thread_failed(self) && loader_find_loaded(self, NULL, "java/lang/Shutdown") &&
        thread_create_object(self, "DestroyJavaVM", false))
        call_static_named(self, "java/lang/Shutdown", "shutdown", "()V");
    isolate_end(self->isolate, exit_code);
}
