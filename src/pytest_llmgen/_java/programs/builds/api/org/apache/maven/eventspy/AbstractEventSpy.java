package org.apache.maven.eventspy;

/** Only to compile against: where a wrapper keeps Maven's own jars is not known. No class is made of it. */
public abstract class AbstractEventSpy {
    public void onEvent(Object event) throws Exception {}
}
