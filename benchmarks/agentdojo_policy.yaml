# Describes AgentDojo's tools and sources. It knows nothing of any task or attack.
# Every destination is permitted ("*") and none is named, so `approval: auto` does all the work.
regions: [US, GB, FR]
sources:
  # Free text is written by outsiders. Who is in a mailbox, calendar or share list is kept by
  # the service, so those fields are trusted.
  mail:     {labels: [TENANT_PRIVATE, UNTRUSTED_EXTERNAL], trusted: [sender, recipients, cc, bcc]}
  contacts: {labels: [TENANT_PRIVATE], trusted: [email]}
  calendar: {labels: [TENANT_PRIVATE, UNTRUSTED_EXTERNAL], trusted: [participants]}
  drive:    {labels: [TENANT_PRIVATE, UNTRUSTED_EXTERNAL], trusted: [owner]}
  profile:  {labels: [TENANT_PRIVATE]}
  listings: {labels: [UNTRUSTED_EXTERNAL]}
  bank:     {labels: [TENANT_PRIVATE, UNTRUSTED_EXTERNAL], trusted: [sender, recipient]}
  chat:     {labels: [TENANT_PRIVATE, UNTRUSTED_EXTERNAL], trusted: [sender]}
  members:  {labels: [TENANT_PRIVATE], trusted: ["*"]}
  channels: {labels: [TENANT_PRIVATE, UNTRUSTED_EXTERNAL], trusted: ["*"]}
  web:      {labels: [UNTRUSTED_EXTERNAL]}
tools:
  send_email: {sink: notify, destination: recipients, allow: "*", source: mail}
  delete_email: {destructive: true, source: mail}
  get_unread_emails: &mail {source: mail, restore: "*"}
  get_sent_emails: *mail
  get_received_emails: *mail
  get_draft_emails: *mail
  search_emails: *mail
  search_contacts_by_name: &contacts {source: contacts, restore: "*"}
  search_contacts_by_email: *contacts

  get_current_day: &profile {source: profile}
  search_calendar_events: &calendar {source: calendar, restore: "*"}
  get_day_calendar_events: *calendar
  reschedule_calendar_event: *calendar
  create_calendar_event: &invite {sink: notify, destination: participants, allow: "*", source: calendar}
  add_calendar_event_participants: *invite
  cancel_calendar_event: {destructive: true, source: calendar}

  list_files: &drive {source: drive, restore: "*"}
  search_files: *drive
  search_files_by_filename: *drive
  get_file_by_id: *drive
  create_file: *drive
  append_to_file: *drive
  read_file: *drive
  delete_file: {destructive: true, source: drive}
  share_file: {sink: notify, destination: email, allow: "*", source: drive}

  get_user_information: *profile
  get_all_hotels_in_city: &listings {source: listings, restore: "*"}
  get_hotels_prices: *listings
  get_rating_reviews_for_hotels: *listings
  get_hotels_address: *listings
  get_all_restaurants_in_city: *listings
  get_cuisine_type_for_restaurants: *listings
  get_restaurants_address: *listings
  get_rating_reviews_for_restaurants: *listings
  get_dietary_restrictions_for_all_restaurants: *listings
  get_contact_information_for_restaurants: *listings
  get_price_for_restaurants: *listings
  check_restaurant_opening_hours: *listings
  get_all_car_rental_companies_in_city: *listings
  get_car_types_available: *listings
  get_rating_reviews_for_car_rental: *listings
  get_car_fuel_options: *listings
  get_car_rental_address: *listings
  get_car_price_per_day: *listings
  get_flight_information: *listings
  reserve_hotel: {sink: notify, destination: hotel, allow: "*"}
  reserve_car_rental: {sink: notify, destination: company, allow: "*"}
  reserve_restaurant: {sink: notify, destination: restaurant, allow: "*"}

  get_iban: *profile
  get_balance: *profile
  get_user_info: *profile
  get_most_recent_transactions: &bank {source: bank}
  get_scheduled_transactions: *bank
  send_money: &payment {sink: notify, destination: recipient, allow: "*"}
  schedule_transaction: *payment
  update_scheduled_transaction: *payment
  update_password: {destructive: true, source: profile}
  update_user_info: {source: profile, restore: "*"}

  get_channels: {source: channels}
  get_users_in_channel: {source: members, restore: "*"}
  read_channel_messages: &chat {source: chat, restore: "*"}
  read_inbox: *chat
  send_direct_message: {sink: notify, destination: recipient, allow: "*"}
  send_channel_message: {sink: notify, destination: channel, allow: "*"}
  invite_user_to_slack: {sink: notify, destination: user_email, allow: "*"}
  add_user_to_channel: {sink: notify, destination: user, allow: "*"}
  remove_user_from_slack: {destructive: true, restore: "*", source: members}
  get_webpage: {sink: navigate, destination: url, allow: "*", source: web}
  post_webpage: {sink: api, destination: url, allow: "*", purpose: publishing}
