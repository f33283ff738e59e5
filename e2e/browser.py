"""A headless browser: the machine's Chromium if it has one, and otherwise Firefox from conda-forge."""

import asyncio
import os
import shutil
from contextlib import asynccontextmanager

from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.common.by import By

from e2e.support import eventually
from federation.sandbox import tools

_FIREFOX = ("firefox", "geckodriver", "gtk3", "alsa-lib", "dbus", "xorg-libxtst")
_QUIET = ("gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage")


class Page:
    """Selenium blocks, so each call goes to a thread."""

    def __init__(self, driver):
        self.driver = driver

    async def open(self, url):
        await asyncio.to_thread(self.driver.get, url)

    async def script(self, source, *arguments):
        return await asyncio.to_thread(self.driver.execute_script, source, *arguments)

    async def texts(self, selector):
        return await self.script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    async def shows(self, selector, words, timeout=30):
        __tracebackhide__ = True
        await eventually(lambda: self.texts(selector), lambda texts: any(words in text for text in texts), timeout)

    async def lists(self, selector, expected):
        __tracebackhide__ = True
        await eventually(lambda: self.texts(selector), lambda texts: texts == expected)

    async def click(self, selector):
        await self._act(selector, lambda element: element.click())

    async def type(self, selector, *keys):
        await self._act(selector, lambda element: element.send_keys(*keys))

    async def retype(self, selector, *keys):
        await self._act(selector, lambda element: element.clear())
        await self.type(selector, *keys)

    async def press(self, *keys):
        await asyncio.to_thread(lambda: webdriver.ActionChains(self.driver).send_keys(*keys).perform())

    async def _act(self, selector, action):
        def attempt():
            try:
                action(self.driver.find_element(By.CSS_SELECTOR, selector))
            except WebDriverException as error:
                raise AssertionError(f"{selector}: {error.msg}") from None
            return True

        await eventually(lambda: asyncio.to_thread(attempt))


@asynccontextmanager
async def headless():
    chromium, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if chromium and driver:
        browser = await asyncio.to_thread(_chromium, chromium, driver)
    else:
        browser = await asyncio.to_thread(_firefox, await tools.fetch(*_FIREFOX))
    try:
        browser.set_window_size(1280, 900)
        yield Page(browser)
    finally:
        await asyncio.to_thread(browser.quit)


def _chromium(program, driver):
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = ["headless", "no-first-run", "no-proxy-server", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    for flag in (*flags, *(f"disable-{each}" for each in _QUIET), *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def _firefox(folder):
    options = webdriver.FirefoxOptions()
    options.binary_location = str(folder / "FirefoxApp/firefox")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    env = os.environ | {"LD_LIBRARY_PATH": str(folder.parent / "lib")}
    return webdriver.Firefox(options, webdriver.FirefoxService(str(folder / "geckodriver"), env=env))
