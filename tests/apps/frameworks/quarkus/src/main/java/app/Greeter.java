package app;

import jakarta.ws.rs.GET;
import jakarta.ws.rs.Path;
import jakarta.ws.rs.QueryParam;

@Path("/greet")
public class Greeter {
    @GET
    public String greet(@QueryParam("name") String name) {
        return "Hello, " + name;
    }
}
