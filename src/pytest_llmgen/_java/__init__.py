"""The Language for Java: JUnit tests, tried in a warm JVM and measured by JaCoCo."""
