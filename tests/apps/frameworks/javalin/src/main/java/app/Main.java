package app;

import io.javalin.Javalin;

public class Main {
    public static void main(String[] args) {
        Javalin.create(config -> config.useVirtualThreads = true)
                .get("/greet", context -> context.contentType("text/plain; charset=utf-8")
                        .result("Hello, " + context.queryParam("name")))
                .start(8080);
    }
}
