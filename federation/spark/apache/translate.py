"""An Apache SparkApplication as Spark settings and pod templates."""

from federation.api.errors import Invalid
from federation.api.objects import Obj, dig
from federation.spark.application import NO_FILE, ROLES, Application, Language, Template, shaped
from federation.spark.crds import APACHE_SPEC
from federation.spark.driver import API_SERVER, marks
from federation.spark.settings import Settings

_FILES: dict[str, tuple[Language, str]] = {
    "jars": ("java", "spark.jars"),
    "pyFiles": ("python", "spark.submit.pyFiles"),
    "sparkRFiles": ("r", "spark.files"),
}


@shaped(APACHE_SPEC)
def translate(metadata: Obj, spec: Obj, field: str) -> Application:
    version = str(dig(spec, "runtimeVersions", "sparkVersion", default=""))
    settings = Settings(spec.get("sparkConf") or {}, f"{field}.sparkConf")
    for key in image_keys(settings):
        settings[key] = settings[key].replace("{{SPARK_VERSION}}", version)
    if prefix := settings.get("spark.master.url.prefix"):
        settings.setdefault("spark.master", prefix + API_SERVER)

    # The main file is the first jar, unless there is no class to run in it and there is a script.
    given = [name for name in _FILES if spec.get(name)]
    main = next((name for name in given if name != "jars" or spec.get("mainClass") or given == ["jars"]), None)
    main_file = NO_FILE
    for name, key in [("files", "spark.files"), *((name, _FILES[name][1]) for name in given)]:
        files = [file for piece in (spec.get(name) or "").split(",") if (file := piece.strip())]
        if name == main and files:
            main_file = files.pop(0)
        if files:
            settings.put(key, ",".join(dict.fromkeys([*settings.listed(key), *files])), f"{field}.{name}")

    app = Application(
        namespace=metadata.get("namespace") or "default",
        name=metadata.get("name") or "",
        version=version,
        settings=settings,
        templates={
            role: Template.of(
                dig(spec, f"{role}Spec", "podTemplateSpec"),
                settings.get(f"spark.kubernetes.{role}.podTemplateContainerName"),
                role,
                f"{field}.{role}Spec.podTemplateSpec",
            )
            for role in ROLES
        },
        language=_FILES[main][0] if main else "java",
        main_file=main_file,
        main_field=f"{field}.{main}",
        main_class=spec.get("mainClass"),
        arguments=spec.get("driverArgs") or [],
        proxy_user=spec.get("proxyUser"),
        config_maps=[
            {"metadata": {"name": each["name"], **marks(each)}, "data": each.get("data") or {}}
            for each in spec.get("configMapSpecs") or ()
        ],
    )
    if main_file == NO_FILE and not app.main_class:
        raise Invalid(f"{field}.mainClass", "nothing says what to run; write mainClass, jars, pyFiles or sparkRFiles")
    if spec.get("deploymentMode") == "ClientMode":
        app.unsupported.append(Invalid(f"{field}.deploymentMode", "ClientMode is not supported; write ClusterMode"))
    return app


def image_keys(conf: dict[str, str]) -> list[str]:
    return [key for key in conf if key.startswith("spark.kubernetes.") and key.endswith("container.image")]
