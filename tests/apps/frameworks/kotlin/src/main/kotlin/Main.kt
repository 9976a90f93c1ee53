@file:JvmName("Main")

package app

import com.sun.net.httpserver.HttpServer
import java.net.InetSocketAddress
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitAll
import kotlinx.coroutines.delay
import kotlinx.coroutines.runBlocking

fun greet(name: String) = runBlocking(Dispatchers.Default) {
    "Hello, $name".map { letter -> async { delay(1); letter } }.awaitAll().joinToString("")
}

fun main() {
    val server = HttpServer.create(InetSocketAddress(8080), 0)
    server.createContext("/greet") { exchange ->
        exchange.sendResponseHeaders(200, 0)
        exchange.responseBody.use { it.write(greet(exchange.requestURI.query.removePrefix("name=")).toByteArray()) }
    }
    server.start()
}
