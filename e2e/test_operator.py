from e2e.support import create, reaches, spark_application


async def test_completes(operators, member1, namespace):
    application = await create(member1, spark_application(namespace, executors=2))
    print((await reaches(member1, application, "COMPLETED"))["status"])
