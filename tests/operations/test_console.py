"""The web console, in headless Chromium."""

import base64
import os
import shutil

import pytest
from harness import PATIENCE, eventually
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

DROP = """
    const transfer = new DataTransfer();
    const bytes = Uint8Array.from(atob(arguments[0]), (letter) => letter.charCodeAt(0));
    transfer.items.add(new File([bytes], "Shop-1.2.jar"));
    document.dispatchEvent(new DragEvent("drop", { dataTransfer: transfer }));
"""


class Console:
    def __init__(self, server):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.accept_insecure_certs = True
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
        for flag in [*flags.split(), "disable-sync", "window-size=1280,900", *["no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(f"--{flag}")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        self.browser = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        self.browser.get(server.url)
        self.until = WebDriverWait(self.browser, PATIENCE, 0.05, [StaleElementReferenceException]).until

    @property
    def text(self):
        return self.browser.find_element(By.TAG_NAME, "body").text

    def see(self, words):
        self.until(lambda _: words in self.text, words)

    def click(self, label, within=""):
        self.until(
            lambda page: (
                page.find_element(By.XPATH, f"{within}//*[self::a or self::button][.='{label}']").click() or True
            )
        )

    def type(self, name, text):
        field = self.until(lambda page: page.find_element(By.NAME, name))
        field.clear()
        field.send_keys(text + "\n")


@pytest.fixture
def console(server):
    opened = Console(server)
    with opened.browser:
        yield opened
        assert [
            entry for entry in opened.browser.get_log("browser") if entry["source"] not in ("network", "recommendation")
        ] == []


def test_an_app_is_deployed_limited_followed_and_rolled_back(server, console, web_jar):
    console.type("token", "wrong")
    console.see("The token is wrong")
    console.type("token", server.token)
    console.see("No apps")
    console.browser.execute_script(DROP, base64.b64encode(web_jar.read_bytes()).decode())
    console.click("Deploy", "//dialog")
    console.see("Version 1 of shop is deployed")
    app = server.app("shop")
    app.get("/print?followed")
    console.see("followed")

    console.click("Limits")
    console.type("memory", "48M")
    console.see("of 48 MiB")
    app.patch(args=["second"]).ok()
    console.click("Versions")
    console.click("Roll back")
    console.see("version 3")
    assert app.get("/arguments") == ""


def test_a_reader_sees_one_tenant_and_its_text_as_text(server, console, web_jar):
    server.deploy("foreign", web_jar, "other", port=80)
    app = server.deploy("troubled", web_jar, "team", main_class="Troubled", stop_timeout=0, limits={"cpu": 0.2})
    eventually(lambda: "deadlocked" in app.logs())
    console.type("token", server.make_token("read", "team"))
    console.see("troubled")
    assert "foreign" not in console.text
    console.click("troubled")
    console.see("<img src=x onerror=alert(1)>")
    assert not any(words in console.text for words in ("Restart", "Deploy"))
    console.click("Threads")
    console.click("Dump threads")
    console.see("Found one Java-level deadlock")
    console.click("Profile")
    console.click("Record")
    console.see("Troubled.burn")
    assert "default-src 'none'" in server.api("GET", "/").headers["Content-Security-Policy"]
