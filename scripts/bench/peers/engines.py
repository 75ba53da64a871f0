"""Runs a peer on two threads, and prints the seconds of its work alone.

engines.py duckdb|spark QUERY OUTPUT [TABLE COLUMNS PATH]...
engines.py empty_tasks COUNT
"""

import atexit
import os
import sys
import time
from itertools import batched


def timed(work, runs: int = 1) -> float:
    """Returns the seconds of the last run."""
    for _ in range(runs):
        start = time.perf_counter()
        work()
    return time.perf_counter() - start


def duckdb(query: str, output: str, *tables: str) -> float:
    import duckdb

    db = duckdb.connect(config={"threads": 2, "autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    plain = {"sep": "\t", "quotechar": "", "escapechar": "", "header": False}
    os.mkdir(output)

    def work():
        for name, columns, path in batched(tables, 3):
            types = dict(column.split() for column in columns.split(", "))
            db.read_csv(path, columns=types, auto_detect=False, **plain).create_view(name)
        db.sql(query).write_csv(f"{output}/part-00000", **plain)

    return timed(work)


def spark_session():
    from pyspark.sql import SparkSession

    session = (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.memory", "6g")
        .config("spark.sql.shuffle.partitions", "8")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("ERROR")
    atexit.register(session.sparkContext._gateway.proc.communicate)  # ends the JVM, so that its CPU time counts
    return session


def spark(query: str, output: str, *tables: str) -> float:
    from pyspark.sql import functions

    session = spark_session()

    def work():
        for name, columns, path in batched(tables, 3):
            if "," in columns:
                rows = session.read.csv(path, sep="\t", schema=columns)
            else:
                rows = session.read.text(path).toDF(columns.split()[0])
            rows.createOrReplaceTempView(name)
        result = session.sql(query)
        if len(result.columns) > 1:
            result = result.select(functions.concat_ws("\t", *result))
        result.write.mode("overwrite").text(output)

    return timed(work, runs=2)


def empty_tasks(count: str) -> float:
    """The tasks stay in the JVM, and start no Python worker."""
    context = spark_session().sparkContext
    return timed(lambda: context._jsc.parallelize(context._jvm.java.util.ArrayList(), int(count)).count(), runs=3)


if __name__ == "__main__":
    engines = {"duckdb": duckdb, "spark": spark, "empty_tasks": empty_tasks}
    print(engines[sys.argv[1]](*sys.argv[2:]))
