package app

import com.sun.net.httpserver.HttpServer
import java.net.InetSocketAddress
import scala.concurrent.ExecutionContext.Implicits.global
import scala.concurrent.Future
import scala.util.Using

object Main {
  def main(args: Array[String]): Unit = {
    val server = HttpServer.create(new InetSocketAddress(8080), 0)
    server.createContext("/greet", exchange => {
      val s"name=$name" = exchange.getRequestURI.getQuery
      for (letters <- Future.traverse(s"Hello, $name".toVector)(Future(_))) {
        exchange.sendResponseHeaders(200, 0)
        Using.resource(exchange.getResponseBody)(_.write(letters.mkString.getBytes))
      }
    })
    server.start()
  }
}
