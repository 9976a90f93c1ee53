#include "server/console/console.h"

#include <string.h>

#define PREFIX "/console/"
#define SCRIPT "text/javascript; charset=utf-8"
#define FILES(X)                                       \
    X(index, "index.html", "text/html; charset=utf-8") \
    X(style, "style.css", "text/css; charset=utf-8")   \
    X(icon, "icon.svg", "image/svg+xml")               \
    X(api, "api.js", SCRIPT)                           \
    X(app, "app.js", SCRIPT)                           \
    X(chart, "chart.js", SCRIPT)                       \
    X(deploy, "deploy.js", SCRIPT)                     \
    X(flame, "flame.js", SCRIPT)                       \
    X(live, "live.js", SCRIPT)                         \
    X(main, "main.js", SCRIPT)                         \
    X(overview, "overview.js", SCRIPT)                 \
    X(page, "page.js", SCRIPT)                         \
    X(tabs, "tabs.js", SCRIPT)

#define EMBED(label, name, type)                                                                                    \
    __asm__(".pushsection .rodata\nconsole_" #label ": .incbin \"server/console/" name "\"\n.byte 0\n.popsection"); \
    extern const char console_##label[] __attribute__((visibility("hidden")));
FILES(EMBED)

#define AS_ROW(label, name, type) { name, type, console_##label },
static const struct file {
    const char *name, *type, *text;
} files[] = { FILES(AS_ROW) };

/* Trusted Types make the browser refuse any string as markup, should a script ever try. */
static const char headers[] =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'\r\n"
    "Cross-Origin-Opener-Policy: same-origin\r\nReferrer-Policy: no-referrer\r\nCache-Control: no-cache\r\n";

static const struct file *find_file(const char *name, size_t length)
{
    for (const struct file *file = files; file < files + COUNT_OF(files); file++)
        if (strlen(file->name) == length && memcmp(file->name, name, length) == 0)
            return file;
    return NULL;
}

const char *console_file(const char *name)
{
    const struct file *file = find_file(name, strlen(name));
    return file ? file->text : NULL;
}

bool console_answer(struct http_exchange *exchange)
{
    const struct http_head *request = http_request(exchange);
    size_t length = strcspn(request->target, "?");
    const struct file *file = length == 1 && request->target[0] == '/' ? files : NULL;
    if (strncmp(request->target, PREFIX, strlen(PREFIX)) == 0)
        file = find_file(request->target + strlen(PREFIX), length - strlen(PREFIX));
    if (!file || (request->method != HTTP_GET && request->method != HTTP_HEAD))
        return false;
    http_reply(exchange, 200, headers, file->type, file->text, strlen(file->text));
    return true;
}
