package app;

import io.micronaut.http.annotation.Controller;
import io.micronaut.http.annotation.Get;
import io.micronaut.http.annotation.QueryValue;
import io.micronaut.runtime.Micronaut;

@Controller
public class Main {
    @Get(value = "/greet", produces = "text/plain")
    public String greet(@QueryValue String name) {
        return "Hello, " + name;
    }

    public static void main(String[] args) {
        Micronaut.run(Main.class, args);
    }
}
