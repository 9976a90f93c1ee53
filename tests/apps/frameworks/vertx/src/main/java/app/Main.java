package app;

import io.vertx.core.Vertx;
import io.vertx.ext.web.Router;

public class Main {
    public static void main(String[] args) {
        Vertx vertx = Vertx.vertx();
        vertx.eventBus().consumer("greetings", message -> message.reply("Hello, " + message.body()));
        Router router = Router.router(vertx);
        router.get("/greet").handler(context -> vertx.eventBus()
                .<String>request("greetings", context.request().getParam("name"))
                .onSuccess(reply -> context.end(reply.body()))
                .onFailure(context::fail));
        vertx.createHttpServer().requestHandler(router).listen(8080).await();
    }
}
