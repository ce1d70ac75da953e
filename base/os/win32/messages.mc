; // The text of the events in the Event Log: 1 is information, 2 a warning and 3 an error.

MessageId=1
Language=English
%1
.

MessageId=2
Language=English
%1
.

MessageId=3
Language=English
%1
.
