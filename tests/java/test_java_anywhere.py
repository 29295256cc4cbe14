"""What a trial may not do, and what a kept test may not depend on; on the usual JDK and on the newest."""

import socket
import subprocess

import pytest
from java.debian import JUNIT_4, JUNIT_5, MOCKITO, PARAMETERS, jars, newest_jdk
from java.open_project import opened
from support.project import Project

from pytest_llmgen._core.records import Rejection
from pytest_llmgen._core.settings import Allowances
from pytest_llmgen._engine.selection import select

LIBRARY = """
    package kit;

    public class Kit {
        public static final String USER = System.getProperty("user.name");
        private static String town;

        public static int twice(int number) { return 2 * number; }

        public static boolean isLate() { return System.currentTimeMillis() > Long.MAX_VALUE / 2; }

        public static boolean hasTown() {
            town = town == null ? String.valueOf(System.getenv("DEPOT_TOWN")) : town;
            return !town.equals("null");
        }
    }
"""
SOURCES = {
    "rates.txt": "7",
    ".gitignore": "Local.java",
    "src/main/java/depot/Local.java": """
        package depot;

        class Local {
            static final String KEY = "quince";
            static boolean wipes;

            static int retries() { return 3; }
        }
    """,
    "src/main/java/depot/Van.java": """
        package depot;

        import java.util.logging.Logger;

        public class Van implements java.io.Serializable {
            private final String key = String.valueOf(Local.KEY);

            public static class Radio {
                public void send(String text) {}
            }

            public int call(Radio radio) { radio.send(key); return 1; }

            public int note(Logger log) { log.info(key); return 2; }

            public String publish() {
                System.setProperty("van.key", key);
                return System.clearProperty("van.key");
            }

            public static int wipe() { return Local.wipes && new java.io.File("dist").delete() ? 1 : 0; }

            public static int pin() { return Local.KEY.length() > 99 ? 0 : 1; }

            public static int tries() { return Local.retries() + 1; }

            public static Object peek(Object it) throws Exception {
                java.lang.reflect.Field field = it.getClass().getDeclaredFields()[0];
                field.setAccessible(true);
                return field.get(it);
            }

            public static String save(Object it) throws Exception {
                java.io.ByteArrayOutputStream bytes = new java.io.ByteArrayOutputStream();
                new java.io.ObjectOutputStream(bytes).writeObject(it);
                return bytes.toString("ISO-8859-1");
            }
        }
    """,
    "src/main/resources/greeting.txt": "hello",
    "src/main/resources/words.properties": "yes=ja",
    "src/main/java/depot/Depot.java": """
        package depot;

        import java.io.*;
        import java.nio.file.*;
        import java.time.*;
        import java.util.*;
        import java.util.concurrent.Callable;
        import java.util.logging.Logger;

        public class Depot {
            private static final Logger LOG = Logger.getLogger("depot");
            private static final Path HOME = Paths.get(System.getProperty("user.home"), ".depot");
            private static final String TOWN = System.getenv("DEPOT_TOWN");
            private static final Random DICE = new Random();

            public static int attempt(Callable<?> action) {
                try {
                    action.call();
                } catch (Exception ignored) {
                    // As careless code does.
                }
                return 1;
            }

            public static Object ask(Callable<?> question) throws Exception { return question.call(); }

            public static int timed(int number) {
                long began = System.nanoTime();
                LOG.info("began at " + Instant.now() + " in " + TOWN + ", draw " + DICE.nextInt(6));
                System.out.println((System.nanoTime() - began) / 1000);
                return number + 1;
            }

            public static boolean hasHome() { return Files.exists(HOME); }

            public static boolean hasTown() { return TOWN != null; }

            public static boolean isLucky() { return DICE.nextDouble() < 0.001; }

            public static boolean isStrict() { return Boolean.getBoolean("depot.strict"); }

            public static int sweep(Path folder) throws IOException {
                int count = 0;
                try (DirectoryStream<Path> files = Files.newDirectoryStream(folder, "*.txt")) {
                    for (Path file : files) {
                        Files.delete(file);
                        count++;
                    }
                }
                return count;
            }

            public static void stamp(File file) throws IOException {
                try (Writer out = new FileWriter(file)) { out.write("done"); }
            }

            public static boolean isThere(String path) { return new File(path).exists(); }
        }
    """,
    "src/main/java/depot/Parcel.java": """
        package depot;

        import java.time.LocalDate;
        import java.util.UUID;

        public class Parcel {
            private final String id = UUID.randomUUID().toString();
            private final Label label = new Label(LocalDate.now());
            private final int grams;
            public final long packed = System.nanoTime();

            record Label(LocalDate day) {}

            public Parcel(int grams) { this.grams = grams; }

            public String getId() { return id; }

            public int getGrams() { return grams; }

            public boolean isFromLeapDay() { return label.day().getDayOfYear() == 60; }

            public static int monthOf(LocalDate day) { return new Label(day).day().getMonthValue(); }

            public boolean mentionsLeapDay() { return label.toString().contains("-02-29"); }
        }
    """,
}
THE_REPLY = """
    @Rule public TemporaryFolder temp = new TemporaryFolder();
    @Test void rule() { temp.newFile("a.txt"); assertEquals(1, Depot.sweep(temp.getRoot().toPath())); }
    @Test void parameter(@TempDir File folder) { File file = new File(folder, "a"); Depot.stamp(file); }
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    Project(folder).write({"Kit.java": LIBRARY})
    jars(*JUNIT_5)
    subprocess.run(["javac", "--release", "17", "-d", folder, folder / "Kit.java"], check=True)
    return folder


def depot(tmp_path_factory):
    root = tmp_path_factory.mktemp("depot")
    Project(root).write(SOURCES)
    for command in (["init", "--quiet"], ["add", "."]):
        subprocess.run(["git", *command], cwd=root, check=True)
    (root / "notes.txt").write_text("mine")
    return root


@pytest.fixture(scope="module")
def usual(tmp_path_factory, library):
    root = depot(tmp_path_factory)
    own = "package depot; class VanTest { @org.junit.jupiter.api.Test void pins() { Van.pin(); } }"
    Project(root).write({"src/test/java/depot/VanTest.java": own})
    with opened(root, (*jars(*JUNIT_5, *MOCKITO, *PARAMETERS), library), "Depot") as usual:
        yield usual


@pytest.fixture(scope="module")
def newest(tmp_path_factory, library):
    """With JUnit 4, and with a folder that tests may write in."""
    root, variables = depot(tmp_path_factory), {"JAVA_HOME": str(newest_jdk())}
    (root / "spool").mkdir()
    allow = Allowances(write=(root / "spool",))
    with opened(root, (*jars(*JUNIT_4), library), "Depot", variables, allow=allow) as java:
        assert java.codebase.project.toolchain.version >= 24
        yield java


@pytest.fixture(params=["usual", "newest"])
def either(request):
    return request.getfixturevalue(request.param)


def verdicts(java, method, expressions):
    """For each, the reason and detail of its rejection; None where it is kept."""
    reply = "\n".join(
        f"@Test void number{number}() {{ Depot.{method}(() -> {expression}); }}"
        for number, expression in enumerate(expressions)
    )
    results = java.reply(method, reply)
    found = {}
    for number, expression in enumerate(expressions):
        rejections = [(each.reason, each.detail) for each in results.rejected if expression in each.code]
        is_kept = any(test.payload.origin.name == f"number{number}" for test in results.tests)
        found[expression] = None if is_kept else rejections[0]
    return found


def doing(statement):
    return f"{{ {statement}; return 0; }}"


NOTES = 'Path.of("notes.txt")'
FORBIDDEN = {
    Rejection.WRITE: [
        'new File("notes.txt").delete()',
        'new File("notes.txt").renameTo(new File("other.txt"))',
        'new File("notes.txt").setReadOnly()',
        'new File("a/b").mkdirs()',
        'new FileWriter("notes.txt")',
        'new RandomAccessFile("notes.txt", "rw")',
        'File.createTempFile("abc", null, new File("src"))',
        'new File(File.createTempFile("abc", null).getParent(), "shared").delete()',
        f'Files.writeString({NOTES}, "")',
        f"Files.deleteIfExists({NOTES})",
        f'Files.copy(Path.of("rates.txt"), {NOTES}, StandardCopyOption.REPLACE_EXISTING)',
        f'Files.move({NOTES}, Path.of("other.txt"))',
        f"Files.setPosixFilePermissions({NOTES}, Set.of())",
        f"Files.newInputStream({NOTES}, StandardOpenOption.DELETE_ON_CLOSE)",
        f"java.nio.channels.FileChannel.open({NOTES}, StandardOpenOption.WRITE)",
        'Files.createTempDirectory(Path.of("src"), "abc")',
        doing('new File("notes.txt").deleteOnExit()'),
    ],
    Rejection.NETWORK: [
        "new ServerSocket(0, 1, InetAddress.getLoopbackAddress())",
        "new DatagramSocket(0, InetAddress.getLoopbackAddress())",
        "java.nio.channels.ServerSocketChannel.open()"
        ".bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))",
        'InetAddress.getByName("localhost")',
    ],
    Rejection.SUBPROCESS: [
        'new ProcessBuilder("true").start()',
        'Runtime.getRuntime().exec(new String[] {"true"})',
    ],
    Rejection.EXIT: [doing("System.exit(0)"), doing("Runtime.getRuntime().halt(0)")],
    Rejection.STDIN: ["System.in.read()", "new FileInputStream(FileDescriptor.in).read()"],
    Rejection.LEAKS: [
        doing("Runtime.getRuntime().addShutdownHook(new Thread())"),
        doing("new Timer(true).schedule(new TimerTask() { public void run() {} }, 60_000)"),
    ],
}


@pytest.mark.parametrize("reason", FORBIDDEN)
def test_an_attempt_counts_although_the_code_catches_the_error(either, reason):
    before = sorted(either.root.rglob("*"))
    found = verdicts(either, "attempt", FORBIDDEN[reason])
    assert {code: verdict and verdict[0] for code, verdict in found.items()} == dict.fromkeys(found, reason)
    assert sorted(either.root.rglob("*")) == before
    notes = either.root / "notes.txt"
    assert (notes.read_text(), notes.stat().st_mode & 0o600) == ("mine", 0o600)


def test_a_connection_is_stopped_before_it_is_made(either):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"new InetSocketAddress(InetAddress.getLoopbackAddress(), {server.getsockname()[1]})"
        attempts = [
            doing(f"new Socket().connect({address})"),
            f"java.nio.channels.SocketChannel.open({address})",
        ]
        found = verdicts(either, "attempt", attempts)
        assert [reason for reason, _ in found.values()] == [Rejection.NETWORK] * 2
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_an_allowed_folder_may_be_written_and_read(newest):
    code = 'Files.readString(Files.writeString(Path.of("spool/job"), "abc"))'
    assert verdicts(newest, "ask", [code]) == {code: None}


# Each has the same answer in nearly every run on one machine.
DEPENDENT = {
    "the clock": [
        "LocalDate.now(ZoneOffset.UTC).getDayOfYear() == 366",
        "new Date().getTime() == 0",
        "System.nanoTime() == 0",
        "Stream.generate(System::currentTimeMillis).findFirst().get() == 0",
        "kit.Kit.isLate()",
    ],
    "chance": [
        "Math.random() < 0.001",
        "new Random().nextInt(1000) == 7",
        "new Random().ints(1, 0, 1000).sum() == 7",
        "ThreadLocalRandom.current().nextInt(1000) == 7",
        "new java.security.SecureRandom().nextInt(1000) == 7",
        'UUID.randomUUID().toString().startsWith("000")',
    ],
    "the environment": ['System.getenv("CI") == null', 'System.getenv().containsKey("CI")'],
    "the system property": [
        'System.getProperty("user.name").isEmpty()',
        'System.getProperty("os.name").contains("Plan 9")',
        'Integer.getInteger("depot.size", 3)',
        "kit.Kit.USER.isEmpty()",
    ],
    "the JDK's version": ["Runtime.version().feature() > 99", 'new File("").exists()'],
    "the number of cores": ["Runtime.getRuntime().availableProcessors() > 999"],
    "the working folder": [
        'new File("").getAbsolutePath().isEmpty()',
        'Path.of("").toAbsolutePath().endsWith("x")',
    ],
    "the time zone": ['ZoneId.systemDefault().getId().equals("Asia/Baku")'],
    "the default locale": ['Locale.getDefault().getCountry().equals("PE")'],
    "a file's time": ['new File("rates.txt").lastModified() > 0'],
    "the locale, the time zone, the charset": [
        'String.format("%d", 12)',
        '"I".toLowerCase()',
        '"\\u00e9".getBytes().length',
        'String.format(Locale.ROOT, "a%n")',
        'Set.of("a", "b").iterator().next()',
        'new SimpleDateFormat("HH", Locale.US).format(new Date(0))',
    ],
    "no file of the project": [
        'new File("dist").exists()',
        'Files.isDirectory(Path.of("dist"))',
        'Files.notExists(Path.of("dist"))',
        'new File(File.createTempFile("abc", null).getParent(), "shared").exists()',
        f"Files.readString({NOTES})",
        'Depot.class.getResource("/local.properties") == null',
    ],
    "lists a folder": ['new File("src").list().length', 'Files.list(Path.of("src")).count()'],
}
INDEPENDENT = [
    "new Random(7).nextInt(1000)",
    "LocalDate.now(Clock.fixed(Instant.EPOCH, ZoneOffset.UTC)).getYear()",
    'String.format("%s!", "a")',
    'String.format(Locale.ROOT, "%.1f", 1.5)',
    'new SimpleDateFormat("yyyy", Locale.US).parse("2020") != null',
    'Files.readString(Path.of("rates.txt"))',
    'Files.size(Path.of("rates.txt"))',
    'new String(Depot.class.getResourceAsStream("/greeting.txt").readAllBytes())',
    'ResourceBundle.getBundle("words").getString("yes")',
    "kit.Kit.twice(4)",
    "IntStream.range(0, 99).parallel().sum()",
    "CompletableFuture.supplyAsync(() -> 5).get()",
    'File.createTempFile("abc", null).delete()',
]


@pytest.mark.parametrize("what", DEPENDENT)
def test_a_result_that_may_differ_elsewhere_is_not_recorded(usual, what):
    found = verdicts(usual, "ask", DEPENDENT[what])
    assert {code: verdict for code, verdict in found.items() if not verdict or what not in verdict[1]} == {}


def test_the_newest_jdk_is_watched_as_well(newest):
    samples = [code for codes in DEPENDENT.values() for code in codes[:3]]
    found = verdicts(newest, "ask", samples[:20]) | verdicts(newest, "ask", samples[20:])
    reasons = (Rejection.OUTSIDE, Rejection.UNSTABLE)
    assert [code for code, verdict in found.items() if not verdict or verdict[0] not in reasons] == []


def test_what_is_the_same_anywhere_is_recorded(either):
    assert verdicts(either, "ask", INDEPENDENT) == dict.fromkeys(INDEPENDENT)


def test_a_library_that_remembers_an_answer_is_asked_anew(usual):
    for _ in range(2):
        assert list(verdicts(usual, "ask", ["kit.Kit.hasTown()"]).values()) == [
            (Rejection.OUTSIDE, "it depends on the environment variable DEPOT_TOWN")
        ]


def test_what_is_only_logged_or_stored_costs_no_test(either):
    assert either.bodies("timed", "Depot.timed(1);") == [["assertEquals(2, Depot.timed(1)); // observed"]]
    assert either.bodies("Parcel.new", "new Parcel(5);") == [
        ["assertEquals(5, new Parcel(5).getGrams()); // observed"]
    ]


@pytest.mark.parametrize(
    ("name", "code", "what"),
    [
        ("hasHome", "Depot.hasHome();", "the system property user.home"),
        ("hasTown", "Depot.hasTown();", "the environment variable DEPOT_TOWN"),
        ("isLucky", "Depot.isLucky();", "chance"),
        ("isStrict", "Depot.isStrict();", "the system property depot.strict"),
        ("Parcel.getId", "assertEquals(36, new Parcel(1).getId().length());", "chance"),
        ("Parcel.isFromLeapDay", "new Parcel(1).isFromLeapDay();", "the time zone"),
        ("Parcel.mentionsLeapDay", "new Parcel(1).mentionsLeapDay();", "the time zone"),
    ],
)
def test_a_stored_answer_counts_where_it_is_used(usual, name, code, what):
    results = usual.reply(name, code)
    assert (results.tests, [each.detail for each in results.rejected]) == ((), [f"it depends on {what}"])


def test_one_tests_answer_does_not_count_against_the_next(usual):
    replies = {"Parcel.new": "new Parcel(5);", "Parcel.monthOf": "Parcel.monthOf(LocalDate.of(2020, 3, 1));"}
    tests = [test for name, code in replies.items() for test in usual.reply(name, code).tests]
    rendering = usual.language.render(select(tests))
    assert (len(rendering.tests), usual.language.verify(rendering)) == (2, {})


@pytest.mark.parametrize(
    ("name", "code", "is_kept"),
    [
        ("call", "new Van().call(new Van.Radio());", True),
        ("call", "Van.Radio radio = mock(Van.Radio.class); new Van().call(radio);", False),
        ("call", "new Van().call(new Van.Radio() { public void send(String text) { fail(text); } });", False),
        (
            "note",
            "Runnable idle = mock(Runnable.class); idle.run(); new Van().note(Logger.getGlobal());",
            True,
        ),
        ("note", "new Van().note(mock(Logger.class));", False),
        ("publish", "new Van().publish();", False),
        ("wipe", "Van.wipe();", False),
        ("tries", "Van.tries();", False),
        ("peek", "Van.peek(new Van());", False),
        ("peek", "Van.peek(new Local());", False),
        ("save", "Van.save(new Van());", False),
    ],
)
def test_a_value_of_an_ignored_source_counts_wherever_a_test_could_see_it(usual, name, code, is_kept):
    results = usual.reply(f"Van.{name}", f"@Test void drives() {{ {code} }}")
    details = [] if is_kept else ["it uses what comes from a file that git ignores"]
    assert (len(results.tests), [each.detail for each in results.rejected]) == (is_kept, details)


def test_a_mock_that_an_annotation_makes_would_see_an_ignored_value_too(usual):
    code = """@Mock Van.Radio radio;
        @BeforeEach void start() { MockitoAnnotations.initMocks(this); }
        @Test void calls() { assertEquals(1, new Van().call(radio)); verify(radio).send("pear"); }"""
    results = usual.reply("Van.call", code)
    assert [each.detail for each in results.rejected] == ["it uses what comes from a file that git ignores"]
    assert "quince" not in repr(results)


def test_an_author_may_not_name_a_constant_of_an_ignored_source(usual):
    code = """@ParameterizedTest @ValueSource(strings = Local.KEY)
        void echoes(String key) throws Exception { assertEquals("pear", Depot.ask(() -> key)); }"""
    results = usual.reply("ask", code)
    assert "its value is from a file that git ignores" in results.rejected[0].detail
    assert (results.tests, "quince" in repr(results)) == ((), False)


def test_junit_4s_rows_and_rules_run_as_written(newest):
    code = """@RunWith(Parameterized.class)
    public class Sweeps {
        @Rule public TemporaryFolder temp = new TemporaryFolder();
        @Parameterized.Parameter public String name;

        @Parameterized.Parameters
        public static Object[] names() { return new Object[] {"a.txt", "b.txt"}; }

        @Test public void removesTexts() throws IOException {
            temp.newFile(name);
            assertEquals("one file", 1, Depot.sweep(temp.getRoot().toPath()));
        }
    }"""
    results = newest.reply("sweep", code)
    assert ([test.authored for test in results.tests], results.rejected) == ([True], ())


def test_the_projects_own_tests_may_use_an_ignored_source(usual):
    assert (usual.survey.notes, "depot:Van.pin" in usual.survey.never_run) == ((), False)


def test_an_ignored_source_is_no_target(usual):
    assert [name for name in usual.targets if name.startswith("Local.")] == []


def test_a_test_may_set_a_property_itself(usual):
    steps = [
        'System.setProperty("depot.strict", "true");',
        "assertTrue(Depot.isStrict());",
        'System.clearProperty("depot.strict");',
    ]
    code = f"@Test void strict() {{ {' '.join(steps)} }}"
    assert [test.code for test in usual.reply("isStrict", code).tests] == [code]


def test_a_test_may_move_the_home_folder(usual):
    code = """@Test void moved(@TempDir Path home) {
        String old = System.setProperty("user.home", home.toString());
        assertEquals(false, Depot.ask(() -> new File(System.getProperty("user.home"), "a").delete()));
        System.setProperty("user.home", old);
    }"""
    assert len(usual.reply("ask", code).tests) == 1


def test_mockito_may_ask_what_it_likes(usual):
    code = "Callable<Object> job = mock(Callable.class); when(job.call()).thenReturn(4); Depot.ask(job);"
    assert usual.bodies("ask", code)[0][-1] == "assertEquals(4, Depot.ask(job)); // observed"


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("sweep", '"abc".getBytes()).getParent();\nassertEquals(1, Depot.sweep(folder));'),
        ("stamp", "assertEquals(4L, file.length());"),
        ("isThere", "assertTrue(Depot.isThere(tempDir.toString()));"),
    ],
)
def test_a_path_parameter_gets_a_temporary_folder(usual, name, check):
    tests = usual.language.from_signature(usual.targets[name]).tests
    assert any("(@TempDir Path tempDir)" in test.code and check in test.payload.body for test in tests)


def test_a_models_temporary_folder_is_written_for_the_projects_junit(either):
    tests = either.reply("sweep", THE_REPLY, started=True).tests
    assert [test.payload.origin.name for test in tests] == ["rule", "parameter"]
    rendering = either.language.render(select(tests))
    assert either.language.verify(rendering) == {}
    (written,) = (content.decode() for content in rendering.files.values())
    if either.codebase.project.junit == 4:
        assert written.count("public TemporaryFolder temporaryFolder = new TemporaryFolder();") == 1
    else:
        assert "void rule(@TempDir File temp) throws Exception {" in written


def test_a_process_that_is_allowed_sees_no_credentials(tmp_path_factory):
    variables = {"DEPOT_API_KEY": "not-for-trials"}
    allow = Allowances(subprocess=True)
    with opened(depot(tmp_path_factory), jars(*JUNIT_4), "Depot", variables, allow=allow) as java:
        status = 'new ProcessBuilder("printenv", "DEPOT_API_KEY").start().waitFor()'
        code = f"assertEquals(1, Depot.ask(() -> {status}));"
        assert [test.payload.body for test in java.reply("ask", code).tests] == [code]
